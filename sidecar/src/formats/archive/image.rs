//! The documents of a container image, which say what its layers are and what its programs are started with.
//!
//! An OCI layout has an `index.json` that leads, perhaps through further indexes, to a manifest for each platform.
//! `docker save` writes a `manifest.json`, and from Docker 25 on an OCI layout beside it.

use crate::sorting::Sort;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub const OCI_MARKER: &str = "oci-layout";
pub const OCI_INDEX: &str = "index.json";
pub const DOCKER_MANIFEST: &str = "manifest.json";
const MOST_DOCUMENTS: usize = 256;
const NATIVE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

/// Gives a small file of the image by its path, if it is there.
pub type Documents<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the image lacks {0}")]
    Lacks(String),
    #[error("the image's {0} is not valid: {1}")]
    Invalid(String, String),
    #[error("it holds {0} images, and one is audited at a time; save or copy one of them alone")]
    NotOne(usize),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Image {
    /// The lowest first.
    pub layers: Vec<Layer>,
    /// Each is `NAME=VALUE`.
    pub env: Vec<String>,
    pub architecture: String,
    /// The same image for other processors, which is passed over.
    pub other_architectures: Vec<String>,
    config_path: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub path: String,
    pub size: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DockerManifest {
    config: String,
    layers: Option<Vec<String>>,
}

/// An index has `manifests`; a manifest has the other two.
#[derive(Deserialize)]
struct OciDocument {
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
struct Descriptor {
    digest: String,
    size: Option<u64>,
    platform: Option<Config>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    architecture: String,
    config: Option<Settings>,
}

#[derive(Deserialize)]
struct Settings {
    #[serde(rename = "Env")]
    env: Option<Vec<String>>,
}

/// `None` where the files are no image: other things have a `manifest.json` or an `index.json` too.
pub fn find(documents: Documents) -> Result<Option<Image>, Error> {
    let is_layout = documents(OCI_MARKER).is_some();
    let images = if is_layout || parse::<OciDocument>(documents, OCI_INDEX).is_ok_and(|it| it.manifests.is_some()) {
        of_layout(documents)?
    } else if let Ok(manifests) = parse::<Vec<DockerManifest>>(documents, DOCKER_MANIFEST)
        && !manifests.is_empty()
    {
        manifests.into_iter().map(|manifest| of_docker(documents, manifest)).collect::<Result<_, _>>()?
    } else {
        return Ok(None);
    };
    choose(images).map(Some)
}

fn of_docker(documents: Documents, manifest: DockerManifest) -> Result<Image, Error> {
    let layers = manifest.layers.into_iter().flatten().map(|path| Layer { path, size: None });
    image(documents, manifest.config, layers.collect())
}

fn of_layout(documents: Documents) -> Result<Vec<Image>, Error> {
    let mut images = Vec::new();
    let mut pending = vec![OCI_INDEX.to_owned()];
    let mut next = 0;
    while let Some(path) = pending.get(next) {
        let document: OciDocument = parse(documents, path)?;
        next += 1;
        for manifest in document.manifests.iter().flatten().filter(|manifest| is_meant(documents, manifest)) {
            if pending.len() >= MOST_DOCUMENTS {
                return Err(Error::Invalid(
                    OCI_INDEX.to_owned(),
                    format!("it leads to over {MOST_DOCUMENTS} manifests"),
                ));
            }
            if !pending.contains(&manifest.path()) {
                pending.push(manifest.path());
            }
        }
        let Some(config) = document.config else { continue };
        let layers = document.layers.iter().flatten().map(|layer| Layer { path: layer.path(), size: layer.size });
        images.push(image(documents, config.path(), layers.collect())?);
    }
    Ok(images)
}

/// An index also lists attestations, whose platform is "unknown", and the platforms that were never pulled.
fn is_meant(documents: Documents, manifest: &Descriptor) -> bool {
    let Some(platform) = &manifest.platform else { return true };
    platform.architecture != "unknown" && documents(&manifest.path()).is_some()
}

fn image(documents: Documents, config_path: String, layers: Vec<Layer>) -> Result<Image, Error> {
    let config: Config = parse(documents, &config_path)?;
    let env = config.config.and_then(|settings| settings.env).unwrap_or_default();
    Ok(Image { layers, env, architecture: config.architecture, other_architectures: Vec::new(), config_path })
}

/// Of one image for several processors, this machine's is taken.
fn choose(mut images: Vec<Image>) -> Result<Image, Error> {
    images.order_by(|image| (image.architecture != NATIVE, image.architecture.clone(), image.config_path.clone()));
    images.dedup();
    let mut others = images.into_iter();
    let mut chosen = others.next().ok_or_else(|| Error::Lacks("a manifest".to_owned()))?;
    chosen.other_architectures = others.map(|image| image.architecture).collect();
    let rivals = chosen.other_architectures.iter().filter(|other| **other == chosen.architecture).count();
    if rivals > 0 { Err(Error::NotOne(rivals + 1)) } else { Ok(chosen) }
}

fn parse<T: DeserializeOwned>(documents: Documents, path: &str) -> Result<T, Error> {
    let bytes = documents(path).ok_or_else(|| Error::Lacks(path.to_owned()))?;
    serde_json::from_slice(&bytes).map_err(|error| Error::Invalid(path.to_owned(), error.to_string()))
}

impl Descriptor {
    fn path(&self) -> String {
        format!("blobs/{}", self.digest.replacen(':', "/", 1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// One file a line: its path, a space, and its text.
    const LAYOUT: &str = r#"oci-layout {}
index.json {"manifests": [{"digest": "x:list"}]}
blobs/x/list {"manifests": [{"digest": "x:never-pulled", "platform": {"architecture": "s390x"}}, {"digest": "x:proof", "platform": {"architecture": "unknown"}}, {"digest": "x:one", "platform": {"architecture": "riscv64"}}, {"digest": "x:list"}]}
blobs/x/proof {"config": {"digest": "x:absent"}}
blobs/x/one {"config": {"digest": "x:config"}, "layers": [{"digest": "x:a", "size": 7}]}
blobs/x/config {"architecture": "riscv64", "config": {"Env": ["A=1"]}}"#;
    const SAVED: &str = r#"manifest.json [{"Config": "c.json", "Layers": ["a/layer.tar"]}]
c.json {"config": {"Env": null}}
d.json {}"#;

    fn image_in(files: &str) -> Result<Option<Image>, Error> {
        find(&|path| files.lines().find_map(|line| Some(line.strip_prefix(path)?.strip_prefix(' ')?.into())))
    }

    #[test]
    fn indexes_are_followed_past_attestations_and_absent_platforms() {
        let image = image_in(LAYOUT).unwrap().unwrap();
        assert_eq!(image.layers, [Layer { path: "blobs/x/a".to_owned(), size: Some(7) }]);
        assert_eq!(image.env, ["A=1"]);
    }

    #[test]
    fn two_images_are_refused_and_another_programs_manifest_is_no_image() {
        assert_eq!(image_in(SAVED).unwrap().unwrap().layers[0].path, "a/layer.tar");
        let two = SAVED.replace("}]", r#"}, {"Config": "d.json"}]"#);
        assert!(matches!(image_in(&two), Err(Error::NotOne(2))));
        assert!(image_in("manifest.json {\"name\": \"app\"}\nindex.json {}").unwrap().is_none());
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn a_damaged_image_is_refused_or_has_no_more_layers(
            bytes in prop::sample::select(&[LAYOUT, SAVED][..]).prop_flat_map(|it| crate::properties::damaged(it.into())),
        ) {
            let files = String::from_utf8_lossy(&bytes);
            match image_in(&files) {
                Ok(Some(image)) => prop_assert!(image.layers.len() <= 1),
                Ok(None) => prop_assert!(!files.starts_with("oci-layout ")),
                Err(_) => {}
            }
        }
    }
}
