//! Input that is damaged, too large, or out to reach the machine.

use crate::bench::Bench;

#[test]
fn an_archive_that_is_cut_short_is_refused() {
    let bench = Bench::new(
        "hsa p/usr/lib; head -c 50000 /dev/urandom >p/usr/noise; mkdir whole cut
         for suffix in tar tar.gz tar.xz tar.zst tar.bz2; do tar -C p -caf whole/p.$suffix .; done
         apk p; wheel p any; deb p; mv p.apk p.whl p.deb whole/; cp $DEPS/rocr-6.3.3-archive/*.conda whole/p.conda
         for file in whole/*; do head -c 30000 $file >cut/${file#whole/}; done
         { segment whole/p.tar.gz >/dev/null; echo 'pkgname = p' >.PKGINFO; segment .PKGINFO; } >cut/control.apk
         head -c 3000 p/usr/lib/$HSA.1 >cut/p.so",
    );
    for suffix in ["tar", "tar.gz", "tar.xz", "tar.zst", "tar.bz2", "apk", "whl", "deb", "conda", "so"] {
        bench.refuses(&format!("cut/p.{suffix}"), &format!("cut/p.{suffix}: it is cut short"));
    }
    bench.refuses("cut/control.apk", "cut short");
}

#[test]
fn what_is_no_package_is_refused_by_name() {
    let bench = Bench::new(
        "echo text >text; : >empty; gzip -k text; mkfifo fifo; ln -s loop loop; echo P:x >APKINDEX; echo '{}' >x.json",
    );
    bench.refuses("text", "it is not an ELF file");
    bench.refuses("empty", "it is empty");
    bench.refuses("text.gz", "not a tar archive");
    bench.refuses("fifo", "not a regular file");
    bench.refuses("loop", "symbolic links");
    bench.refuses("absent", "No such file");
    bench.refuses("APKINDEX", "nothing to audit");
    bench.refuses("x.json", "not a gpuwhy recording");
    bench.refuses("", "PATH");
}

#[test]
fn a_folder_with_nothing_to_judge_is_not_called_sound() {
    let report = Bench::new("mkdir p; mkfifo p/libfifo.so; echo text >p/$'\\xff'").audit("p");
    assert_eq!(report.leaves_unchecked("no program or library").0["verdict"], "unknown");
}

#[test]
fn paths_that_leave_the_root_are_findings_and_are_not_followed() {
    let bench = Bench::new(
        "mkdir -p deep/p/usr/lib; hsa outside; ln -s ../../../../outside/$HSA.1 deep/p/usr/lib/$HSA.1
         tar -C deep/p -cf link.tar .; echo x >file
         tar -cPf up.tar --transform s,^,../../, file; tar -cPf absolute.tar --transform s,^,$PWD/made-, file
         mkdir -p q/usr/lib; ln -s $PWD/outside/$HSA.1 q/usr/lib/$HSA.1",
    );
    for path in ["deep/p", "link.tar", "up.tar", "absolute.tar"] {
        bench.audit(path).finds(&["error broken-link"]).says("leaves the root");
    }
    bench.audit("q").finds(&["error broken-link"]).says("dangling");
    bench.then("test ! -e made-file");
}

#[test]
fn archives_past_a_limit_are_refused_by_their_headers() {
    let bench = Bench::new(
        "mkdir p; touch p/{1..20}; head -c 2M /dev/zero >p/zeros; tar -czf p.tgz p; wheel p any
         truncate -s 65G huge; { tar -cf - huge || true; } | head -c 10K >huge.tar; rm huge",
    );
    for archive in ["p.tgz", "p.whl"] {
        bench.refuses(&format!("--max-entries 10 {archive}"), "more than 10 entries");
        bench.refuses(&format!("--max-size 1M {archive}"), "more than 1048576 bytes");
        bench.audit(&format!("--max-entries 30 --max-size 3M {archive}")).finds(&[]);
    }
    bench.refuses("huge.tar", "more than 68719476736 bytes");
}

#[test]
fn nothing_that_is_audited_is_run() {
    let bench = Bench::new(
        r#"library p/usr/lib/$HSA.1 $HSA.1 '#include <fcntl.h>
            __attribute__((constructor)) int hsa_init(void) { return creat("ran", 0600); }'"#,
    );
    bench.audit("p p/usr/lib/$HSA.1").finds(&[]);
    bench.then("test ! -e ran");
}
