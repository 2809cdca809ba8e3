"""The failures to capture. A label says what a careful reader of the status and the output could tell."""

from collections.abc import Iterator
from dataclasses import dataclass

from flaky import PORTS

PERMANENT, TRANSIENT, UNKNOWN = "permanent", "transient", "unknown"
FAULTS = dict.fromkeys(["401", "403", "404", "untrusted"], PERMANENT) | dict.fromkeys(
    ["429", "502", "503", "refused", "reset", "cut", "lookup"], TRANSIENT
)


@dataclass
class Case:
    program: str
    name: str
    label: str
    # Run by sh in an empty folder. $URL and $HOST lead to the fault, or else to the healthy server.
    script: str
    fault: str = "healthy"

    def address(self) -> dict[str, str]:
        host = "mirror.example:8000" if self.fault == "lookup" else f"127.0.0.1:{PORTS[self.fault]}"
        return {"HOST": host, "URL": f"{'https' if self.fault == 'untrusted' else 'http'}://{host}"}


def faults(program: str, name: str, script: str, more: str = "", hides: str = "", skip: str = "") -> Iterator[Case]:
    """One case for each fault. `more` adds transient ones, and the program's output `hides` the cause of some."""
    labels = FAULTS | dict.fromkeys(more.split(), TRANSIENT) | dict.fromkeys(hides.split(), UNKNOWN)
    for fault, label in labels.items():
        if fault not in skip.split():
            yield Case(program, f"{name}, {fault}", label, script, fault)


def write(name: str, text: str) -> str:
    """The start of a script that writes a file, in which $URL and $HOST are filled in."""
    return f"cat >{name} <<END\n{text}\nEND\n"


def held(path: str) -> str:
    """The start of a script during which another process locks a file."""
    lock = f"import fcntl, time; f = open('{path}', 'w'); fcntl.lockf(f, 2); open('held', 'w'); time.sleep(20)"
    return f'python3 -c "{lock}" >/dev/null 2>&1 & until [ -e held ]; do sleep 0.1; done; '


def transfers() -> Iterator[Case]:
    yield from faults("curl", "get", "curl -fsS -m 2 $URL/file -o file", more="408 500 504 closed silent")
    yield from faults(
        "curl", "silent", "curl -fs -m 2 $URL/file", more="silent", hides="401 404 503", skip="403 429 502"
    )
    yield Case("curl", "progress", PERMANENT, "curl -f $URL/file -o file")
    yield Case("curl", "bad option", PERMANENT, "curl --fial $URL")
    yield Case("curl", "bad scheme", PERMANENT, "curl htps://$HOST")
    yield Case("curl", "rate limit as 403", TRANSIENT, "curl -sS --fail-with-body $URL", "quota")
    yield Case("curl", "headers", TRANSIENT, "curl -fsS -D - $URL", "429")
    yield Case(
        "curl",
        "own retry, then 404",
        PERMANENT,
        "curl -f --no-progress-meter --retry 2 --retry-all-errors $URL/a",
        "shaky",
    )
    yield Case("curl", "404 in the path", TRANSIENT, "curl -fv $URL/error/404/not-found", "503")
    yield from faults("wget", "get", "wget -t 1 -T 2 $URL/file", more="closed silent")
    yield Case("wget", "quiet, refused", TRANSIENT, "wget -q -t 1 $URL/file", "refused")
    yield Case("wget", "quiet, 404", UNKNOWN, "wget -q $URL/file")
    yield Case("wget", "own retry, then 404", PERMANENT, "wget $URL/b", "shaky")
    yield Case("wget", "bad option", PERMANENT, "wget --tires 3 $URL")

    clone = "git clone -q $URL/demo.git && cd demo && "
    yield from faults("git", "clone", "git clone $URL/demo.git", more="closed")
    yield Case("git", "wrong password", PERMANENT, "git clone http://user:wrong@$HOST/demo.git", "401")
    yield Case("git", "no branch", PERMANENT, "git clone -b nope $URL/demo.git")
    yield Case("git", "no ref", PERMANENT, clone + "git pull origin nope")
    yield Case("git", "typo", PERMANENT, "git clnoe")
    yield Case("git", "bad option", PERMANENT, "git clone --dept1")
    yield Case("git", "no repository", PERMANENT, "git fetch")
    yield Case("git", "folder exists", PERMANENT, "mkdir -p demo/a; git clone $URL/demo.git")
    yield Case("git", "index lock", TRANSIENT, clone + ": >.git/index.lock; git add .")
    yield Case(
        "git",
        "rejected push",
        UNKNOWN,
        clone + "git commit -q --amend --allow-empty -m b; git push /home/server/files/demo.git",
    )
    yield Case("git", "ssh, refused", TRANSIENT, "git clone ssh://$HOST/demo.git", "refused")
    yield Case("git", "ssh, no key", PERMANENT, f"GIT_SSH_COMMAND='ssh {SSH}' git clone 127.0.0.1:demo.git")
    yield from faults("gh", "api", "GH_ENTERPRISE_TOKEN=x GH_HOST=$HOST gh api repos/a/b", more="quota")
    yield from faults("gh", "release", "GH_ENTERPRISE_TOKEN=x GH_HOST=$HOST gh run list -R a/b", skip="502 403 cut")
    yield Case("gh", "no login", PERMANENT, "gh pr list -R a/b")
    yield Case("gh", "typo", PERMANENT, "gh relaese list")


SSH = "-F /dev/null -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o ConnectTimeout=2"


def remote_shells() -> Iterator[Case]:
    key = f"{SSH} -i /home/server/client"
    for fault in ("refused", "silent", "lookup"):
        yield Case("ssh", fault, TRANSIENT, f"ssh {SSH} ssh://$HOST true", fault)
        yield Case("scp", fault, TRANSIENT, f"scp {SSH} scp://$HOST/file .", fault)
        yield Case("rsync", fault, TRANSIENT, "rsync --timeout 2 rsync://$HOST/open/demo .", fault)
    yield Case("ssh", "closed", TRANSIENT, f"ssh {SSH} ssh://$HOST true", "closed")
    yield Case("ssh", "no key", PERMANENT, f"ssh {SSH} 127.0.0.1 true")
    yield Case("ssh", "unknown host key", PERMANENT, "ssh -F /dev/null -o BatchMode=yes 127.0.0.1 true")
    yield Case("ssh", "remote failure", UNKNOWN, f"ssh {key} 127.0.0.1 'echo deploying; exit 3'")
    yield Case("scp", "no key", PERMANENT, f"scp {SSH} 127.0.0.1:file .")
    yield Case("scp", "no file", PERMANENT, f"scp {key} 127.0.0.1:/nope .")
    yield Case("rsync", "wrong password", PERMANENT, "RSYNC_PASSWORD=wrong rsync user@127.0.0.1::private .")
    yield Case("rsync", "no module", PERMANENT, "rsync 127.0.0.1::nope .")
    yield Case("rsync", "no file", PERMANENT, "rsync 127.0.0.1::open/nope .")
    yield Case("rsync", "busy", TRANSIENT, "rsync 127.0.0.1::busy .")
    yield Case("rsync", "bad option", PERMANENT, "rsync --archvie a b")
    yield Case("rsync", "ssh, no key", PERMANENT, f"rsync -e 'ssh {SSH}' 127.0.0.1:file .")
    yield Case("rsync", "ssh, refused", TRANSIENT, f"rsync -e 'ssh {SSH} -p 8001' 127.0.0.1:file .")


def system_packages() -> Iterator[Case]:
    apt = "mkdir -p lists/partial cache/archives/partial dpkg; : >dpkg/status; export APT_CONFIG=$PWD/apt.conf\n"
    apt += write("sources.list", "deb [trusted=yes] $URL/apt ./") + write(
        "apt.conf",
        'Dir::Etc "$PWD"; Dir::State "$PWD"; Dir::State::status "$PWD/dpkg/status"; Dir::Cache "$PWD/cache";'
        'Acquire::Retries "0"; APT::Sandbox::User "root";',
    )
    apt += "mkdir apt.conf.d preferences.d sources.list.d; "
    updated = apt + "apt-get update >/dev/null; "
    yield from faults("apt-get", "update", apt + "apt-get update", skip="cut")
    yield Case("apt", "update, 503", TRANSIENT, apt + "apt update", "503")
    yield Case("apt-get", "no package", PERMANENT, updated + "apt-get install -y nope")
    yield Case("apt-get", "no version", PERMANENT, updated + "apt-get install -y demo=9")
    yield Case("apt-get", "no file", PERMANENT, updated + "apt-get install -dy demo")
    yield Case("apt-get", "typo", PERMANENT, apt + "apt-get isntall demo")
    yield Case("apt-get", "lock", TRANSIENT, apt + held("dpkg/lock-frontend") + "apt-get install -y demo")
    for fault in ("503", "refused", "lookup"):
        yield Case(
            "sh",
            f"apt-get update, {fault}, then no package",
            TRANSIENT,
            apt + "apt-get update && apt-get install -y demo",
            fault,
        )
    dnf = "dnf -y --nogpgcheck --installroot $PWD/root --releasever 1 --setopt retries=1 "
    yield from faults("dnf", "install", dnf + "--setopt skip_if_unavailable=0 --repofrompath demo,$URL install demo")
    skipped = dnf + "--setopt skip_if_unavailable=1 --repofrompath demo,$URL install demo"
    yield Case("dnf", "503, then no package", TRANSIENT, skipped, "503")
    yield Case("dnf", "typo", PERMANENT, dnf + "isntall demo")


def python_packages() -> Iterator[Case]:
    pip = "pip install --retries 1 --timeout 2 --trusted-host mirror.example --target lib -i $URL/simple "
    yield from faults("pip", "install", pip + "demo", more="silent", hides="403 404 429 502 503")
    yield from faults("pip", "URL", pip + "$URL/demo-1.0-py3-none-any.whl")
    yield Case("pip", "no version", PERMANENT, pip + "demo==9")
    yield Case("pip", "no version, timeout in the name", PERMANENT, pip + "$URL/pytest_timeout-1.0-py3-none-any.whl")
    yield Case("pip", "own retry, then 404", PERMANENT, pip + "$URL/c-1.0-py3-none-any.whl", "shaky")
    yield Case("pip", "second index down", TRANSIENT, pip + "--extra-index-url http://127.0.0.1:8001 demo==9")
    yield Case("pip", "second index, 503", UNKNOWN, pip + "--extra-index-url http://127.0.0.1:8503 demo==9")
    yield Case("pip", "conflict", PERMANENT, pip + "demo==1.0 'demo>1'")
    yield Case("pip", "no requirements file", PERMANENT, pip + "-r nope.txt")
    yield Case("pip", "bad option", PERMANENT, pip + "--upgarde demo")
    yield Case("pip", "git, 503", TRANSIENT, pip + "git+$URL/demo.git", "503")
    yield Case("pip", "git, 404", PERMANENT, pip + "git+$URL/nope.git")
    uv = "UV_HTTP_RETRIES=0 UV_HTTP_TIMEOUT=2 uv pip install --target lib --index-url $URL/simple "
    yield from faults("uv", "install", uv + "demo", more="silent")
    yield Case("uv", "no version", PERMANENT, uv + "demo==9")
    yield Case("uv", "timeout in the name", PERMANENT, uv + "pytest-timeout")
    yield Case("uv", "bad option", PERMANENT, uv + "--upgarde demo")
    project = '[tool.poetry]\npackage-mode = false\ndependencies = { python = "^3.9", demo = "9" }\n'
    poetry = write("pyproject.toml", project + 'source = [{ name = "mirror", url = "$URL/simple" }]') + "poetry lock"
    yield from faults("poetry", "lock", poetry, hides="untrusted")
    yield Case("poetry", "no version", PERMANENT, poetry)
    conda = "CONDA_REMOTE_MAX_RETRIES=0 conda create -qy -p ./env --override-channels -c $URL demo"
    yield from faults("conda", "create", conda)
    yield Case("conda", "no package", PERMANENT, conda)


def node_packages() -> Iterator[Case]:
    installs = {
        "npm": "npm install --registry $URL --fetch-retries 0 --fetch-timeout 2000 ",
        "pnpm": "pnpm add --registry $URL --fetch-retries 0 --fetch-timeout 2000 ",
        "yarn": "yarn add --registry $URL --non-interactive ",
    }
    for program, install in installs.items():
        install = "echo {} >package.json; " + install
        yield from faults(program, "install", install + "demo", more="" if program == "yarn" else "silent")
        yield Case(program, "no version", PERMANENT, install + "demo@9")
        yield Case(program, "timeout in the name", PERMANENT, install + "connect-timeout")
        yield Case(program, "tarball, 503", UNKNOWN if program == "yarn" else TRANSIENT, install + "demo")
    yield Case("npm", "ci with no lock file", PERMANENT, "echo {} >package.json; npm ci")
    yield Case("npm", "no script", PERMANENT, "echo {} >package.json; npm run biuld")
    yield Case("npm", "no package.json", PERMANENT, "npm run build")
    yield Case("npm", "typo", PERMANENT, "npm isntal-all")
    test = "require('node:test')('gets', async () => require('assert').equal((await fetch('$URL/a')).status, 200))"
    project = write("package.json", '{"scripts": {"test": "node --test"}}') + write("a.test.js", test)
    for fault in ("404", "refused"):
        yield Case("npm", f"failed test, {fault}", UNKNOWN, project + "npm test", fault)


def builds() -> Iterator[Case]:
    crate = "cargo init -q --vcs none --name app; mkdir .cargo\n"
    crate += write(".cargo/config.toml", 'registries.mirror.index = "sparse+$URL/"\nnet.retry = 1\nhttp.timeout = 2')
    needs = crate + """echo '%s = { version = "%s", registry = "mirror" }' >>Cargo.toml; cargo fetch"""
    yield from faults("cargo", "fetch", needs % ("demo", "1"), more="silent")
    yield Case("cargo", "no version", PERMANENT, needs % ("demo", "9"))
    yield Case("cargo", "no package", PERMANENT, needs % ("tokio-timeout", "1"))
    yield Case("cargo", "typo", PERMANENT, "cargo biuld")
    yield Case(
        "cargo",
        "compile error",
        PERMANENT,
        crate + write("src/main.rs", 'fn main() { let _: u8 = "connection refused"; }') + "cargo build",
    )
    yield Case(
        "cargo",
        "failed test",
        UNKNOWN,
        crate + write("src/main.rs", '#[test] fn a() { panic!("404 Not Found") }') + "cargo test",
    )
    killed = "printf '#!/bin/sh\\nkill -9 $$' >ld; chmod +x ld; RUSTFLAGS=-Clinker=$PWD/ld cargo build"
    yield Case("cargo", "linker killed", UNKNOWN, crate + killed)

    module = "go mod init app 2>/dev/null\n"
    yield from faults("go", "download", module + "GOPROXY=$URL GONOSUMDB=* go mod download example.com/demo@v1.0.0")
    yield Case("go", "compile error", PERMANENT, module + write("a.go", "package a\nvar a = timeout") + "go build")
    test = 'package a\nimport "testing"\nfunc TestA(t *testing.T) { t.Fatal("got 404 Not Found") }'
    yield Case("go", "failed test", UNKNOWN, module + write("a_test.go", test) + "go test -vet=off")

    mirror = (
        "<settings><mirrors><mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>$URL</url></mirror></mirrors></settings>"
    )
    maven = write("settings.xml", mirror) + "mvn -B -s settings.xml -Dmaven.repo.local=repository "
    pom = "<modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>app</artifactId><version>1</version>"
    pom = write("pom.xml", f"<project>{pom}</project>")
    yield from faults("mvn", "compile", pom + maven + "compile", skip="429")
    yield Case("mvn", "typo", PERMANENT, pom + maven + "compiel")
    yield Case("mvn", "plugin prefix, 503", TRANSIENT, pom + maven + "dependency:resolve", "503")
    yield Case("mvn", "cached 404", PERMANENT, pom + maven + "compile >/dev/null\n" + maven + "compile")
    build = "apply plugin: 'java'\nrepositories { maven { url = '$URL'; allowInsecureProtocol = true } }\n"
    source = "mkdir -p src/main/java; echo 'class A { int a = b; }' >src/main/java/A.java\n"
    gradle = source + write("build.gradle", build + "dependencies { implementation 'a:demo:1' }")
    yield from faults("gradle", "build", gradle + "gradle compileJava")
    yield Case("gradle", "typo", PERMANENT, gradle + "gradle deplyo")
    yield Case("gradle", "compile error", PERMANENT, source + write("build.gradle", build) + "gradle compileJava")
    yield from faults("gem", "install", "gem install --clear-sources -s $URL -i gems demo", hides="cut")


def deployments() -> Iterator[Case]:
    yield from faults("docker", "manifest", "docker manifest inspect $HOST/demo:1", skip="untrusted")
    yield Case("docker", "no daemon", TRANSIENT, "docker pull demo")
    yield Case("docker", "bad reference", PERMANENT, "docker pull Demo")
    yield Case("docker", "bad option", PERMANENT, "docker pull --platfrom a demo")
    yield from faults("skopeo", "copy", "skopeo --insecure-policy copy docker://$HOST/demo:1 dir:image")
    yield from faults("kubectl", "get", "kubectl -s https://$HOST --token x get pods")
    yield Case("kubectl", "no file", PERMANENT, "kubectl -s $URL apply -f nope.yaml")
    yield Case("kubectl", "typo", PERMANENT, "kubectl aplly")
    yield from faults("helm", "repo add", "helm repo add demo $URL/charts")
    yield Case("helm", "no chart", PERMANENT, "helm pull --repo $URL/charts nope")
    yield Case("helm", "no version", PERMANENT, "helm pull --repo $URL/charts demo --version 9")
    yield Case("helm", "no cluster", TRANSIENT, "helm list --kube-apiserver $URL", "refused")
    yield from faults(
        "terraform", "module", write("main.tf", 'module "a" { source = "$URL/a.zip" }') + "terraform init"
    )
    provider = write("main.tf", 'terraform {\nrequired_providers {\na = { source = "$HOST/a/a" }\n}\n}')
    yield from faults("terraform", "provider", provider + "terraform init -no-color", skip="401 403 502")
    yield Case(
        "terraform", "bad syntax", PERMANENT, write("main.tf", 'output "a" { valeu = 1 }') + "terraform validate"
    )
    yield Case("terraform", "lock", TRANSIENT, ": >main.tf; " + held("terraform.tfstate") + "terraform plan")
    aws = "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b AWS_MAX_ATTEMPTS=1 aws --endpoint-url $URL --cli-read-timeout 2 "
    yield from faults("aws", "list", aws + "s3 ls s3://demo", more="silent")
    yield Case("aws", "copy, 404", PERMANENT, aws + "s3 cp s3://demo/file .")
    yield Case("aws", "typo", PERMANENT, aws + "s3 sl")
    yield from faults(
        "rclone", "copy", "rclone copy --retries 2 --low-level-retries 1 --http-url $URL :http:files/ .", skip="cut"
    )
    yield Case("rclone", "no remote", PERMANENT, "rclone copy nope:a .")

    psql = "PGPASSWORD=right PGCONNECT_TIMEOUT=2 psql -U app -d postgres -h 127.0.0.1 "
    yield Case("psql", "wrong password", PERMANENT, psql.replace("right", "wrong"))
    yield Case("psql", "no database", PERMANENT, psql + "-d nope")
    yield Case("psql", "bad syntax", PERMANENT, psql + "-c 'selec 1'")
    yield Case("psql", "no table", UNKNOWN, psql + "-c 'select * from migrations'")
    yield Case("psql", "starting", TRANSIENT, psql + "-p 5433")
    yield Case("psql", "refused", TRANSIENT, psql + "-p 8001")
    yield Case("psql", "silent", TRANSIENT, psql + "-p 8005")
    yield Case("psql", "no socket", TRANSIENT, psql + "-h /run")
    yield Case("psql", "lookup", TRANSIENT, psql + "-h mirror.example")
    yield Case("psql", "terminated", TRANSIENT, psql + "-c 'select pg_terminate_backend(pg_backend_pid())'")
    yield Case("psql", "statement timeout", TRANSIENT, psql + "-c 'set statement_timeout = 9' -c 'select pg_sleep(1)'")


def languages() -> Iterator[Case]:
    """Programs of one's own, which let the errors of their language's libraries through."""
    more = "closed silent"
    yield from faults(
        "python3", "urllib", """python3 -c "import urllib.request as r; r.urlopen('$URL', timeout=2).read()" """, more
    )
    yield from faults(
        "python3",
        "requests",
        """python3 -c "import requests; requests.get('$URL', timeout=2).raise_for_status()" """,
        more,
    )
    fetch = "fetch('$URL', {signal: AbortSignal.timeout(2000)}).then(r => { if (!r.ok) throw Error('HTTP ' + r.status); return r.text() })"
    yield from faults("node", "fetch", write("a.js", fetch) + "node a.js", more)
    yield from faults(
        "ruby", "open-uri", """ruby -ropen-uri -e "URI.open('$URL', read_timeout: 1)" """, more, skip="cut"
    )
    java = 'var c = java.net.URI.create("$URL").toURL().openConnection(); c.setReadTimeout(2000); c.getInputStream().readAllBytes();'
    java = write("A.java", f"class A {{ public static void main(String[] a) throws Exception {{ {java} }} }}")
    yield from faults("java", "URL", java + "java A.java", more, hides="404")
    yield Case("python3", "bad syntax", PERMANENT, "echo 'def a(:' >a.py; python3 a.py")
    yield Case("python3", "no module", PERMANENT, "python3 -c 'import async_timeouts'")
    yield Case("python3", "bad option", PERMANENT, "python3 -m json.tool --timeout")
    yield Case("node", "error page as JSON", UNKNOWN, """node -e "JSON.parse('<html>')" """)
    yield Case("node", "no module", PERMANENT, """node -e "require('p-timeout')" """)
    yield Case("gcc", "compile error", PERMANENT, """echo 'int a = f("timed out") b;' >timeout.c; gcc -c timeout.c""")
    test = write(
        "test_a.py",
        "import unittest, urllib.request\nclass A(unittest.TestCase):\n  def test_a(self): urllib.request.urlopen('$URL')",
    )
    for fault in ("404", "503", "refused"):
        yield Case("pytest", f"failed test, {fault}", UNKNOWN, test + "pytest -q --tb=short", fault)
        yield Case("python3", f"failed test, {fault}", UNKNOWN, test + "python3 -m unittest", fault)


def scripts() -> Iterator[Case]:
    """Several programs in a row, of which only one ends the command."""
    missing, down = "curl -fsS http://127.0.0.1:8404", "curl -fsS http://127.0.0.1:8503"
    yield Case("sh", "404 allowed, then 503", TRANSIENT, f"{missing}; {down}")
    yield Case("sh", "404 allowed, then a silent failure", UNKNOWN, f"{missing}; test -e ready")
    yield Case("sh", "404 allowed, then another failure", UNKNOWN, f"{missing}; echo 'replicas differ'; exit 22")
    yield Case(
        "sh", "no branch allowed, then a silent failure", UNKNOWN, "git clone -qb nope $URL/demo.git; curl -fs $URL/a"
    )
    yield Case("sh", "503 into tar", TRANSIENT, f"{down} | tar xz")
    yield Case("sh", "503, then no module", TRANSIENT, f"{down} -o tool.py; python3 -c 'import tool'")
    yield Case("sh", "error page into sh", UNKNOWN, "echo '<html><body>' | sh")
    yield Case("sh", "error page into python", UNKNOWN, "echo '<html><body>' | python3")
    yield Case(
        "sh",
        "pip hides a 503, then no module",
        UNKNOWN,
        "pip install -i $URL --retries 0 demo; python3 -c 'import demo'",
        "503",
    )
    yield Case("sh", "killed after a 404", UNKNOWN, "wget -nv $URL/a; exit 137")
    yield Case("bash", "bad syntax", PERMANENT, "bash -c 'if true; fi'")
    for fault in ("404", "503"):
        yield Case(
            "make", f"curl, {fault}", FAULTS[fault], write("Makefile", "all:\n\tcurl -fsS $URL") + "make -w", fault
        )
    yield Case("make", "404 ignored", UNKNOWN, write("Makefile", f"all:\n\t-@{missing}\n\t@false") + "make")
    yield Case("make", "compile error", PERMANENT, "echo 'int main() { return a; }' >a.c; make a")
    yield Case("make", "no target", PERMANENT, "echo all: >Makefile; make biuld")


def every_case() -> list[Case]:
    groups = (
        transfers,
        remote_shells,
        system_packages,
        python_packages,
        node_packages,
        builds,
        deployments,
        languages,
        scripts,
    )
    return [case for group in groups for case in group()]
