//! `--next`.

use crate::fixture::*;

#[test]
fn thousands_of_groups_each_keep_their_own_options() {
    let fixture = Fixture::new();
    let pair = |number| format!("-f . --next --invert -f absent-{number}");
    let pairs: Vec<String> = (0..4000).map(pair).collect();
    fixture.write("groups", pairs.join(" --next "));
    let report = fixture.report("-n 1 $(cat groups)");
    assert_eq!(report["outcome"], "success");
    let checks = report["checks"].as_array().unwrap();
    assert_eq!(checks.len(), 8000);
    assert_eq!(checks[7999]["target"], "absent-3999");
}
