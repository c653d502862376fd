mod log;

use crate::rules::common::package::relations::Relations;
use crate::rules::common::package::{asks, audit};
use crate::rules::{Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::Snapshot;
use crate::snapshot::package::{Format, Package, Packages, Priority, Request, RequestSource};
use crate::text::base_name;
use crate::vendors::Family;
use crate::vendors::families::{stem, version_suffix};

pub const RULE: Rule = Rule {
    layer: Layer::Package,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    audit(snapshot, |packages| {
        let relations = Relations::of(packages);
        let opened = packages.requests.iter().filter(|request| needs_declaring(packages, request));
        opened.filter_map(|request| judge(packages, &relations, request)).collect()
    })
}

fn needs_declaring(packages: &Packages, request: &Request) -> bool {
    let is_exempt =
        |family: Family| family.comes_with_driver() || (family.is_optional_plug_in() && !request.source.is_certain());
    let is_own = |path: &str| packages.are_in_one_package(&request.caller, path);
    // Packaging tools declare what DT_NEEDED names.
    let links_it = |other: &Request| {
        other.source == RequestSource::Needed && stem(&other.name) == stem(&request.name) && is_own(&other.caller)
    };
    request.source != RequestSource::Needed
        && !Family::named(&request.name).is_some_and(is_exempt)
        && !request.copies.iter().any(|copy| is_own(&copy.path))
        && !packages.requests.iter().any(links_it)
}

fn judge(packages: &Packages, relations: &Relations, request: &Request) -> Option<Outcome> {
    let package = packages.owner(&request.caller)?;
    let known_soname = relations.soname(request);
    let soname = known_soname.clone().unwrap_or_else(|| format!("{}.N", base_name(&request.name)));
    let others = request.alternatives.iter().chain([&request.name]).map(|name| base_name(name));
    let is_declared_by_stem = |name: &String| name.strip_prefix("so:").is_some_and(|it| stem(it) == stem(&soname));
    if others.chain([soname.as_str()]).any(|name| relations.brings_requested(request, name))
        || (known_soname.is_none() && package.depends.iter().flatten().any(is_declared_by_stem))
    {
        return None;
    }
    let provider = relations.provider(request, &soname);
    let lines = Lines::new(&soname, provider);
    if package.depends.is_none() {
        let why = format!("{}, but no metadata says what it depends on (--depends does)", asks(request));
        return Some(Outcome::not_checked(format!("{why}; an APKBUILD needs so:{soname}")));
    }
    let severity = match request.source {
        // Wheels leave the GPU's libraries to the system as often as not.
        _ if package.format == Format::Wheel => Severity::Note,
        RequestSource::Note(Priority::Suggested) => Severity::Note,
        source if source.is_certain() => Severity::Error,
        _ => Severity::Warning,
    };
    let finding =
        Finding::new(severity, format!("{}, which the package {} does not depend on", asks(request), package.name))
            .requested(packages, request)
            .any_evidence(provider.map(|provider| format!("the package {} provides {soname}", provider.name)));
    Some(lines.advise(finding, package.format).into())
}

/// The dependency, as each kind of recipe spells it.
struct Lines {
    apk: String,
    deb: String,
    rpm: String,
    by_name: String,
}

impl Lines {
    fn new(soname: &str, provider: Option<&Package>) -> Self {
        // Debian's policy names a library's package after its SONAME.
        let (name, version) = (stem(soname).to_lowercase().replace('_', "-"), version_suffix(soname).unwrap_or(""));
        let dash = if name.ends_with(|c: char| c.is_ascii_digit()) && !version.is_empty() { "-" } else { "" };
        let of_debian =
            provider.filter(|provider| provider.format == Format::Deb).map(|provider| provider.name.clone());
        Self {
            apk: format!("in an APKBUILD: depends=\"$depends so:{soname}\""),
            deb: format!("in debian/control: Depends: {}", of_debian.unwrap_or(format!("{name}{dash}{version}"))),
            rpm: format!("in an RPM spec: Requires: {soname}()(64bit)"),
            by_name: provider.map_or(format!("the package that has {soname}"), |provider| provider.name.clone()),
        }
    }

    fn advise(self, finding: Finding, format: Format) -> Finding {
        match format {
            Format::Apk | Format::Loose => finding.fix(self.apk).any_evidence([self.deb, self.rpm]),
            Format::Deb => finding.fix(self.deb).any_evidence([self.apk, self.rpm]),
            Format::Conda => finding.fix(format!("add {} to the recipe's run requirements", self.by_name)),
            Format::Wheel => finding.fix(format!("require {}, or say that the system has to supply it", self.by_name)),
        }
    }
}
