//! `--triage` with real git, curl, pip and npm, against a loopback server that has an outage.

use std::io::{BufRead, BufReader, Write};

use crate::fixture::*;
use crate::server::Port;

/// What `.ci/run` has installed stands in for programs that the system lacks.
const PATH: &str = concat!(
    "PATH=$PATH:",
    env!("CARGO_MANIFEST_DIR"),
    "/target/servers/python/bin:",
    env!("CARGO_MANIFEST_DIR"),
    "/target/servers/nodejs/bin"
);
const UNAVAILABLE: &str = "HTTP/1.0 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n";
const NOT_FOUND: &str = "HTTP/1.0 404 Not Found\r\nContent-Length: 0\r\n\r\n";

struct Client {
    program: &'static str,
    /// Puts what it fetches into the current folder, which the server offers at `$URL`.
    publish: &'static str,
    fetch: &'static str,
    /// The server's whole reply during the outage.
    outage: &'static str,
    /// A file that is there after a fetch.
    fetched: &'static str,
}

const CURL: Client = Client {
    program: "curl",
    publish: "echo text >file",
    fetch: "curl -fsS $URL/file -o got",
    outage: UNAVAILABLE,
    fetched: "got",
};

const GIT: Client = Client {
    program: "git",
    publish: "git init -q demo && cd demo && touch file && git add file &&
        git -c user.name=test -c user.email=test commit -qm first && git update-server-info",
    fetch: "git clone $URL/demo/.git got",
    outage: UNAVAILABLE,
    fetched: "got/file",
};

const PIP: Client = Client {
    program: "pip",
    publish: r"mkdir demo-1.dist-info && cd demo-1.dist-info && touch RECORD &&
        printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1\n' >METADATA &&
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >WHEEL &&
        cd .. && python3 -m zipfile -c demo-1-py3-none-any.whl demo-1.dist-info",
    fetch: "pip install --isolated --disable-pip-version-check --no-index --retries 0 --target got \
        $URL/demo-1-py3-none-any.whl",
    outage: UNAVAILABLE,
    fetched: "got/demo-1.dist-info",
};

const NPM: Client = Client {
    program: "npm",
    publish: r#"mkdir package && echo '{"name": "demo", "version": "1.0.0"}' >package/package.json &&
        tar czf demo.tgz package"#,
    fetch: "npm ci --registry $URL --fetch-retries 0 --no-audit --no-update-notifier",
    // It hangs up, so that one client meets an outage with no status.
    outage: "",
    fetched: "node_modules/demo/package.json",
};

/// The project that `npm ci` installs. The other clients pay it no heed.
fn write_project(fixture: &Fixture, url: &str) {
    let project = json!({"dependencies": {"demo": "1.0.0"}});
    let demo = json!({"version": "1.0.0", "resolved": format!("{url}/demo.tgz")});
    let lock = json!({"lockfileVersion": 3, "packages": {"": project, "node_modules/demo": demo}});
    fixture.write("package.json", project.to_string());
    fixture.write("package-lock.json", lock.to_string());
}

/// Offers the folder `served`, except while the file `outage` exists. Gives its URL.
fn serve(fixture: &Fixture, outage: &'static str) -> String {
    let folder = fixture.path("");
    let port = Port::closed().serve(move |mut stream, _| {
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let path = head[0].split([' ', '?']).nth(1).unwrap();
        let reply = match std::fs::read(folder.join(format!("served{path}"))) {
            _ if folder.join("outage").exists() => outage.into(),
            Ok(body) => {
                let head = format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", body.len());
                [head.into_bytes(), body].concat()
            }
            Err(_) => NOT_FOUND.into(),
        };
        let _ = stream.write_all(&reply);
    });
    format!("http://127.0.0.1:{port}")
}

impl Client {
    /// Runs `setup`, and then the fetch under smartdelay. `None` if the program is not installed.
    fn run(&self, setup: &str) -> Option<(Fixture, Value)> {
        if !available(
            self.program,
            &format!("{PATH}; command -v {}", self.program),
        ) {
            return None;
        }
        let fixture = Fixture::new();
        let url = serve(&fixture, self.outage);
        write_project(&fixture, &url);
        let ends_outage = "[ $SMARTDELAY_ATTEMPT -lt 11 ] || rm -f outage";
        fixture
            .sh(&format!(
                "{PATH}; URL={url}; {setup}
            sd --triage -d 1ms --max-delay 1ms --report report --on-retry '{ends_outage}' {}",
                self.fetch
            ))
            .status();
        let report = fixture.json("report");
        Some((fixture, report))
    }

    fn comes_through_an_outage(&self) {
        let setup = format!(
            "mkdir served; (cd served && {}); touch outage",
            self.publish
        );
        let Some((fixture, report)) = self.run(&setup) else {
            return;
        };
        assert_eq!(report["outcome"], "success", "{report}");
        assert_eq!(report["attempts"], 12);
        assert!(fixture.exists(self.fetched));
    }

    fn stops_at_a_404(&self) {
        let Some((_, report)) = self.run("") else {
            return;
        };
        assert_eq!(history(&report, "triage"), json!(["permanent"]), "{report}");
        let reason = report["history"][0]["reason"].as_str().unwrap();
        assert!(reason.ends_with("(not found: will not pass on a retry)"));
    }
}

macro_rules! test_each {
    ($($name:ident: $client:ident),+) => {$(
        mod $name {
            #[test]
            fn comes_through_an_outage_of_more_than_the_default_attempts() {
                super::$client.comes_through_an_outage();
            }

            #[test]
            fn stops_at_a_404() {
                super::$client.stops_at_a_404();
            }
        }
    )+};
}

test_each!(curl: CURL, git: GIT, pip: PIP, npm: NPM);
