//! The files of a `python` node. Its function runs among copies of these, so that it cannot read a
//! file that the cache key does not cover.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::{Value as Json, json};

use super::imports::local_modules;
use oraclebuild_core::error::{Error, OnFile, Result};
use oraclebuild_core::input;
use oraclebuild_core::stamp::Stamp;
use oraclebuild_engine::Cx;
use oraclebuild_lang::{Part, Place, Settings, Yaml, existing, normalised};

pub struct Code {
    function: String,
    /// The folder that the working folder stands for. It holds every file.
    top: PathBuf,
    /// Where imports are looked for, and where the function runs, which is the last.
    roots: Vec<PathBuf>,
    module: String,
    files: Vec<PathBuf>,
    /// Each file's stamp when it was hashed.
    hashed: OnceLock<Vec<Stamp>>,
}

fn absolute(path: &Path) -> Result<PathBuf> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    std::path::absolute(path).map(|it| normalised(&it)).on_file("find", path)
}

impl Code {
    pub fn read(settings: &mut Settings<'_>) -> Result<Self> {
        let named = |yaml: &Yaml| {
            let text = yaml.text()?;
            let parts =
                text.rsplit_once(':').filter(|it| it.0.ends_with(".py") && !it.1.is_empty());
            let parts =
                parts.ok_or_else(|| yaml.expected("FILE.py:FUNCTION, such as steps.py:score"));
            parts.map(|it| it.1.to_owned())
        };
        let function = settings.need("function", named)?;
        let mut place: Place = settings.required("function", settings.place("function")?)?;
        place.written.truncate(place.written.len().saturating_sub(function.len() + 1));
        let (file, folder) = (absolute(&existing(&place)?)?, absolute(&place.folder)?);

        // A file in a package is imported by its dotted name, so that relative imports work.
        let root =
            file.ancestors().skip(1).find(|it| *it == folder || !it.join("__init__.py").is_file());
        let root = root.unwrap_or(&folder).to_owned();
        let module = file.strip_prefix(&root).unwrap_or(&file).with_extension("");
        let roots = vec![root, folder];
        let may_read = |path: &Path| settings.files.may_read(path) && path.is_file();
        let read = |path: &Path| {
            may_read(path)
                .then(|| fs::read(path).ok())
                .flatten()
                .map(|it| String::from_utf8_lossy(&it).into())
        };
        let listed = |key: &str| {
            let mut paths = Vec::new();
            for place in
                settings.places(key)?.iter().filter(|it| settings.files.may_read(&it.path()))
            {
                let found = input::expand(&place.path(), &place.written)?;
                if found.is_empty() && !settings.files.is_pinned() {
                    existing(place)?;
                }
                for path in found.iter().filter(|it| !it.iter().any(|it| it == "__pycache__")) {
                    paths.push(absolute(path)?);
                }
            }
            Ok::<_, Error>(paths)
        };
        let (lock, extra) = (listed("lock")?, listed("files")?);
        let mut files = local_modules(&file, &roots, read);
        for module in extra.iter().filter(|it| input::has_extension(it, "py")) {
            files.extend(local_modules(module, &roots, read));
        }
        files.extend(lock.iter().chain(&extra).cloned());

        // An imported module or a lock file may hold a credential.
        let published = [vec![file], listed("publish")?].concat();
        for path in &files {
            if published.contains(path) {
                settings.files.note(path)
            } else {
                settings.files.note_unpublished(path)
            }?;
        }
        let top = roots[1].ancestors().find(|top| files.iter().all(|it| it.starts_with(top)));
        Ok(Self {
            top: top.unwrap_or(Path::new("/")).into(),
            module: module.to_string_lossy().replace('/', "."),
            files: files.into_iter().collect(),
            hashed: OnceLock::new(),
            function,
            roots,
        })
    }

    pub fn parts(&self, cx: &Cx) -> Result<Vec<Part>> {
        let (digests, stamps): (Vec<_>, Vec<_>) =
            cx.store.file_digests(&self.files)?.into_iter().unzip();
        self.hashed.get_or_init(|| stamps);
        // A file outside the pipeline's folder goes by its name, since no folder enters a key.
        let name = |path: &PathBuf| {
            let within = path.strip_prefix(&self.roots[1]).ok();
            within.or(path.file_name().map(Path::new)).unwrap_or(path).display().to_string()
        };
        Ok(self
            .files
            .iter()
            .zip(digests)
            .map(|(path, it)| Part::named(format!("file {}", name(path)), it))
            .collect())
    }

    /// Copies the files below `to`. It gives the folder to run in, and how to find the function.
    pub fn stage(&self, to: &Path) -> Result<(PathBuf, BTreeMap<&str, Json>)> {
        let staged = |path: &Path| to.join(path.strip_prefix(&self.top).unwrap_or(path));
        for (path, stamp) in self.files.iter().zip(self.hashed.get().into_iter().flatten()) {
            let copy = staged(path);
            let made = fs::create_dir_all(copy.parent().unwrap_or(to));
            made.and_then(|()| fs::copy(path, &copy)).on_file("copy", path)?;
            stamp.ensure_unchanged(path)?;
        }
        let roots = Vec::from_iter(self.roots.iter().map(|it| staged(it)));
        fs::create_dir_all(&roots[1]).on_file("create", to)?;
        let found = [
            ("roots", json!(roots)),
            ("module", json!(self.module)),
            ("function", json!(self.function)),
        ];
        Ok((roots[1].clone(), found.into()))
    }
}
