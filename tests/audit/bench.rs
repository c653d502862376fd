//! A scratch folder to build in, and what gpuwhy says about the files there.

use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/audit");
const PRELUDE: &str = r#"
    DEPS=${GPUWHY_TEST_DEPS:-${XDG_CACHE_HOME:-$HOME/.cache}/gpuwhy-test-deps}
    . "$FIXTURES/build.sh"
"#;

pub struct Bench(TempDir);

impl Bench {
    /// `script` can use the functions of `fixtures/audit/build.sh`.
    #[track_caller]
    pub fn new(script: &str) -> Self {
        let bench = Self(TempDir::new().unwrap());
        bench.then(script);
        bench
    }

    #[track_caller]
    pub fn then(&self, script: &str) -> &Self {
        let output = self.shell(script);
        assert!(
            output.status.success(),
            "{script}\n{}\nHas tests/install-deps run?",
            String::from_utf8_lossy(&output.stderr)
        );
        self
    }

    #[track_caller]
    pub fn audit(&self, arguments: &str) -> Report {
        let output = self.shell(&format!("\"$GPUWHY\" audit --format json {arguments}"));
        let report = Report::parse(&output.stdout, &output);
        assert_eq!(output.status.code(), Some(i32::from(report.0["verdict"] == "error")));
        report
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Report {
        let output = self.shell(&format!("\"$GPUWHY\" run --format json --output report.json {arguments}"));
        Report::parse(&std::fs::read(self.0.path().join("report.json")).unwrap_or_default(), &output)
    }

    /// The audit ends with status 2, and a message that holds `cause`.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, cause: &str) {
        let output = self.shell(&format!("\"$GPUWHY\" audit {arguments}"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && message.contains(cause),
            "{arguments}: {}: {message}",
            output.status
        );
    }

    fn shell(&self, script: &str) -> Output {
        let mut bash = Command::new("bash");
        bash.args(["-c", &format!("{PRELUDE}{script}")]).current_dir(self.0.path()).env_remove("LD_LIBRARY_PATH");
        bash.env("GPUWHY", env!("CARGO_BIN_EXE_gpuwhy")).env("FIXTURES", FIXTURES).output().unwrap()
    }
}

pub struct Report(pub Value);

impl Report {
    #[track_caller]
    fn parse(json: &[u8], output: &Output) -> Self {
        Self(
            serde_json::from_slice(json)
                .unwrap_or_else(|_| panic!("no report: {}", String::from_utf8_lossy(&output.stderr))),
        )
    }

    /// These are all of the findings, each as "SEVERITY CODE".
    #[track_caller]
    pub fn finds(&self, expected: &[&str]) -> &Self {
        let name = |finding: &Value| format!("{} {}", finding["severity"], finding["code"]).replace('"', "");
        let found: Vec<_> = self.0["findings"].as_array().unwrap().iter().map(name).collect();
        assert_eq!(found, expected, "{:#}", self.0["findings"]);
        self
    }

    /// The same, for the findings of one layer.
    #[track_caller]
    pub fn in_layer(mut self, layer: &str) -> Self {
        self.0["findings"].as_array_mut().unwrap().retain(|finding| finding["layer"] == layer);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        self.holds("findings", text)
    }

    #[track_caller]
    pub fn passes(&self, code: &str) -> &Self {
        self.holds("passed", code)
    }

    #[track_caller]
    pub fn leaves_unchecked(&self, why: &str) -> &Self {
        self.holds("not_checked", why)
    }

    #[track_caller]
    pub fn holds(&self, field: &str, text: &str) -> &Self {
        assert!(
            self.0[field].to_string().replace("\\\"", "\"").contains(text),
            "no \"{text}\" in {field}: {:#}",
            self.0
        );
        self
    }
}
