use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::catalogue::messages::parts::API_FAMILIES;
use crate::catalogue::statuses;
use crate::formats::debugger_log::{Scanner, parse};
use crate::properties::{config, damaged};
use crate::report::{Report, Verdict};
use crate::rules::symptom::{PATTERNS, messages, symptoms};
use crate::rules::{Code, Filter, Judged, Severity, judge};
use crate::snapshot::upgrade::upgrade;
use crate::snapshot::{Sighting, Snapshot, Source, Transcript};

const SAMPLES: &str = include_str!("../../../../fixtures/logs/samples.txt");
const REPORTS: &str = include_str!("../../../../fixtures/logs/reports.txt");

fn scan(log: impl AsRef<[u8]>) -> Transcript {
    parse(&PATTERNS, "log", log.as_ref()).unwrap()
}

fn judged(logs: &[&str]) -> (Verdict, Vec<Judged>) {
    let snapshot = Snapshot {
        command: crate::snapshot::Command::Log,
        transcripts: logs.iter().map(scan).collect(),
        ..Snapshot::default()
    };
    let judgement = judge(&snapshot, &Filter::default());
    (Report::new(&snapshot, &judgement).verdict, judgement.findings)
}

fn outline(logs: &[&str]) -> (Verdict, Vec<(Code, Severity, String)>) {
    let (verdict, findings) = judged(logs);
    (verdict, findings.into_iter().map(|it| (it.code, it.finding.severity, it.finding.summary)).collect())
}

#[derive(Default)]
struct Sample {
    expected: Vec<&'static str>,
    log: String,
}

fn samples() -> Vec<Sample> {
    let mut samples = vec![Sample::default()];
    let lines = [SAMPLES, REPORTS].into_iter().flat_map(|file| file.lines().skip_while(|line| !line.starts_with("@ ")));
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with("@ from ")) {
        let current = samples.last_mut().unwrap();
        match line.strip_prefix("@ ") {
            Some(expected) if current.log.is_empty() => current.expected.push(expected),
            Some(expected) => samples.push(Sample { expected: vec![expected], log: String::new() }),
            None => current.log += &format!("{line}\n"),
        }
    }
    samples
}

fn fits(expected: &str, Judged { code, finding, .. }: &Judged) -> bool {
    let (head, texts) = expected.split_once(": ").unwrap();
    let all = format!("{} {} {}", finding.summary, finding.proof().join(" "), finding.fix);
    let holds = |text: &str| match text.strip_prefix("line ") {
        Some(number) => {
            all.contains(text) || all.contains(&format!(", {number}:")) || all.contains(&format!("s {number},"))
        }
        None => all.contains(text),
    };
    head == format!("{} {code}", finding.severity.name()) && texts.split(" | ").all(holds)
}

#[test]
fn each_sample_gets_its_answer() {
    let mut wrong = Vec::new();
    for Sample { expected, log } in samples() {
        let (verdict, findings) = judged(&[&log]);
        let is_right = match expected[..] {
            ["nothing"] => findings.is_empty() && verdict == Verdict::Unknown,
            ["ok"] => findings.is_empty() && verdict == Verdict::Ok,
            _ => findings.len() == expected.len() && expected.iter().zip(&findings).all(|(one, it)| fits(one, it)),
        };
        if !is_right {
            let outline = |it: &Judged| {
                format!("{} {}: {} {:?}", it.finding.severity.name(), it.code, it.finding.summary, it.finding.proof())
            };
            let found: Vec<_> = findings.iter().map(outline).collect();
            wrong.push(format!("{log}wanted {expected:?}, got {found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

fn prefixed(log: &str, prefix: &str) -> String {
    log.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

fn cut_at_80(log: &str) -> String {
    let pieces = log.lines().flat_map(|line| line.as_bytes().chunks(80));
    pieces.map(|piece| format!("{}\n", String::from_utf8_lossy(piece))).collect()
}

fn pasted_forms(log: &str) -> [String; 10] {
    [
        format!("It fails:\n\n```console\nuser@host:~/w$ ./run.sh\n{log}user@host:~/w$ \n```\n"),
        prefixed(log, "> "),
        prefixed(log, "    "),
        prefixed(log, "2025-01-02T03:04:05.678Z "),
        prefixed(log, "[rank3]: "),
        prefixed(log, "[1,0]<stderr>:"),
        prefixed(log, "\x1b[36m(worker pid=7)\x1b[0m "),
        log.replace('\n', "\r\n"),
        log.replace(' ', "\u{A0}").replace('\'', "’"),
        cut_at_80(log),
    ]
}

#[test]
fn a_pasted_sample_gets_the_same_answer() {
    let mut wrong = Vec::new();
    for Sample { log, .. } in samples() {
        let clean = outline(&[&log]);
        for pasted in pasted_forms(&log) {
            let found = outline(&[&pasted]);
            if found != clean {
                wrong.push(format!("{pasted}wanted {clean:?}, got {found:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn joined_sessions_give_what_they_give_apart() {
    let notify = "enable_notify_shared_library (shared_library_1)\ndebugging is enabled for process_1\n";
    let exit = "[Inferior 1 (process 7) exited normally]\n";
    let firmware = "gpu_id 1's firmware version 600 not supported\n";
    let wave = "[Switching to thread 3 (AMDGPU Wave 1:2:1:1)]\n";
    let sessions = [
        format!("{notify}Temporary breakpoint 1, main () at app.c:3\n"),
        format!("{notify}{exit}"),
        format!("{notify}get_symbol_address (shared_library_1)\n{exit}"),
        format!("{notify}get_symbol_address (shared_library_1)\n{wave}"),
        format!("{notify}get_symbol_address (shared_library_1)\n{firmware}"),
        format!("{notify}get_symbol_address (shared_library_1)\n{exit}No agents are currently active.\n"),
    ];
    // A batch run prints neither line.
    for start in ["GNU gdb (rocm-rel-4.2) 10.1\nStarting program: app\n", "Starting program: app\n", ""] {
        for one in &sessions {
            for other in &sessions {
                let logs = [format!("{start}{one}"), format!("{start}{other}")];
                assert_eq!(outline(&[&logs.concat()]), outline(&[&logs[0], &logs[1]]), "{}", logs.concat());
            }
        }
    }
}

#[test]
fn an_exec_begins_no_session() {
    let notify = "enable_notify_shared_library (shared_library_1)\n";
    let log =
        format!("{notify}process 7 is executing new program: app\n{notify}get_symbol_address (\nAMDGPU Wave 1:1\n");
    assert_eq!(outline(&[&log]), (Verdict::Ok, Vec::new()));
}

#[test]
fn a_flood_of_other_libraries_hides_no_gpu_library() {
    let failure = |name: String| format!("OSError: {name}: cannot open shared object file\n");
    let others: String = (0..100).map(|number| failure(format!("libplugin{number}.so"))).collect();
    let (_, findings) = outline(&[&(others + &failure("libcuda.so.1".to_owned()))]);
    assert_eq!(findings.len(), 17);
    assert!(findings.iter().any(|(_, _, summary)| summary.starts_with("libcuda.so.1")));
}

#[test]
fn no_two_faults_share_an_id() {
    for symptom in symptoms().filter(|it| !it.message.texts.is_empty() || it.message.beside.is_some()) {
        let id = symptom.message.id;
        assert_eq!(messages().filter(|other| other.id == id).count(), 1, "{id}");
    }
}

/// Each text that needs nothing else on its line, with its message's id.
fn plain_texts() -> Vec<(&'static str, String)> {
    let mut texts = Vec::new();
    for message in messages().filter(|it| it.only_if.is_none() && it.library.is_none() && it.subject.is_none()) {
        texts.extend(message.texts.iter().map(|text| (message.id, text.replace(['…', '#'], "12"))));
    }
    texts
}

#[test]
fn no_text_is_hidden_by_another() {
    for (id, text) in plain_texts() {
        assert!(scan(&text).has(id), "{text}");
    }
}

#[test]
fn a_failed_call_of_each_family_is_found() {
    for family in API_FAMILIES.iter().filter(|family| family.prefix != "cu") {
        let log = format!("error: {}Create failed\n", family.prefix);
        assert!(scan(&log).has("call-failed"), "{log}");
    }
}

#[test]
fn a_text_is_found_wherever_its_line_is_wrapped() {
    let text = "unable to enable GPU debugging due to a restriction error";
    for at in 1..text.len() {
        let (left, right) = text.split_at(at);
        for log in [format!("{left}\n{right}"), format!("> {}\r\n> {}", left.trim_end(), right.trim_start())] {
            assert!(scan(&log).has("restriction"), "{log}");
        }
    }
}

#[test]
fn a_quote_holds_no_secret_from_its_line() {
    for line in [
        r#"{"level":"error","api_key":"zq81made7up","msg":"ImportError: libcuda.so.1: file too short","pw":"sesame"}"#,
        "worker: serve --token sesame failed: RuntimeError: No HIP GPUs are available",
        "Authorization: Bearer sesame CUDA error: out of memory at ada:sesame@example.org",
        "cuInit failed for password sesame with CUDA_ERROR_NO_DEVICE X=zq81made7up",
        "env=map[HF_TOKEN:zq81made7up CUDA_VISIBLE_DEVICES:-1 PW:sesame]",
        "Starting program: /srv/app sesame",
        "F0102 03:04:05.6 7 cuda_client.cc:1] the server refused zq81made7up as key=sesame",
    ] {
        let kept = serde_json::to_string(&scan(line).sightings).unwrap();
        assert!(kept.contains("text") && !kept.contains("sesame") && !kept.contains("zq81"), "{kept}");
    }
}

#[test]
fn nothing_in_a_history_or_a_manual_is_an_event() {
    let message = "CUDA error: no kernel image is available for execution on the device";
    let history =
        format!("commit 3f2a9c1e\nAuthor: A\n\n    {message}\n\ndiff --git a/x b/x\n@@ -1 +1 @@\n+{message}\n");
    let help = format!("Help on module gpu:\n\nFUNCTIONS\n    launch()\n        {message}\n");
    let man_page = format!("SYNOPSIS\n       tool\n\nKNOWN BUGS\n       {message}\n");
    for listing in [history, help, man_page] {
        assert_eq!(outline(&[&listing]).1, []);
        assert_eq!(outline(&[&format!("{listing}{message}\n")]).1.len(), 1);
    }
}

/// A program's output is searched only where it has a mark of the GPU stack.
#[test]
fn a_programs_output_gives_the_errors_that_a_log_does() {
    let mut missed = Vec::new();
    for Sample { expected, log } in samples() {
        let is_of_tool =
            ["debug", "profiler", "injection", "asked", "tmpdir", "name-mis", "twice", "agents", "libGL", "ptrace"];
        if !expected[0].starts_with("error")
            || is_of_tool.iter().any(|word| expected[0].contains(word) || log.contains(word))
        {
            continue;
        }
        let mut scanner = Scanner::new(&PATTERNS, Source::Output);
        scanner.feed(log.as_bytes());
        let (output, whole) = (scanner.finish(""), scan(&log));
        let is_lost = whole.messages().any(|(message, _)| !message.is_fact() && !output.has(message.id));
        missed.extend(is_lost.then_some(log));
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn every_message_that_was_released_is_still_known() {
    let ids = include_str!("../../../../fixtures/logs/ids-of-0.1.txt").lines();
    let sightings = ids.map(|id| Sighting { message: id.to_owned(), ..Sighting::default() }).collect();
    let mut snapshot =
        Snapshot { transcripts: vec![Transcript { sightings, ..Transcript::default() }], ..Snapshot::default() };
    upgrade(&mut snapshot);
    let log = &snapshot.transcripts[0];
    assert_eq!(log.messages().count(), log.sightings.len());
    for status in log.sightings.iter().filter(|it| it.message == "status") {
        assert!(statuses::named(status.subject.as_deref().unwrap()).is_some(), "{status:?}");
    }
}

fn part_of_samples() -> impl Strategy<Value = Vec<u8>> {
    const LENGTH: usize = 1500;
    (0..SAMPLES.len() - LENGTH).prop_flat_map(|start| damaged(SAMPLES.as_bytes()[start..start + LENGTH].to_vec()))
}

proptest! {
    // The scanner holds back several pages, so each case is long.
    #![proptest_config(ProptestConfig { cases: config().cases / 16, ..config() })]

    #[test]
    fn the_size_of_the_pieces_changes_nothing(
        log in part_of_samples(),
        size in 9..700usize,
        one_line: bool,
        is_output: bool,
    ) {
        let log: Vec<_> = log.repeat(14).into_iter().filter(|byte| !one_line || *byte != b'\n').collect();
        let in_pieces = |size| {
            let mut scanner = Scanner::new(&PATTERNS, if is_output { Source::Output } else { Source::Log });
            log.chunks(size).for_each(|piece| scanner.feed(piece));
            scanner.finish("")
        };
        prop_assert_eq!(in_pieces(size), in_pieces(usize::MAX));
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_message_is_found_however_it_was_saved(
        (id, line) in select(plain_texts()),
        prefix in "(> |\\[1,0\\]<stderr>:|2024-05-01T12:00:00Z |\x1b\\]0;title\x07|上é)*",
        colour_at: Index,
        end in select(&["\n", "\r\n", "\r"][..]),
        lines_before in 0..4usize,
        encoding in 0..3,
    ) {
        let (left, right) = line.split_at(colour_at.index(line.len()));
        let before = format!("some other line{end}").repeat(lines_before);
        let log = format!("\u{FEFF}{before}{prefix}{left}\x1b[01;31m{right}{end}");
        let bytes: Vec<_> = match encoding {
            0 => log.into_bytes(),
            1 => log.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => log.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        let lines = scan(bytes).sighting(id).map(|sighting| sighting.lines.clone());
        prop_assert_eq!(lines, Some(vec![lines_before as u64 + 1]));
    }

    #[test]
    fn every_sighting_is_on_a_line_of_the_log(log in prop_oneof![part_of_samples(), any::<Vec<u8>>()]) {
        let transcript = scan(&log);
        prop_assert!(transcript.lines <= log.len() as u64);
        prop_assert!(transcript.sightings.iter().all(|it| (1..=transcript.lines).contains(&it.last_line)));
    }
}
