//! Asks the cache, and then each server in turn.

use crate::cache::{self, Cache, Lookup};
use crate::settings::{self, Limits, Server};
use crate::transfer::{self, DownloadError, DownloadObserver};
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::{fmt, io};
use tracewright_binary::{Artifact, Binary, BuildId, Supplier};
use tracewright_diagnostic::Diagnostic;

const ADVICE: &str = "names and lines may be missing; check DEBUGINFOD_URLS, and try again";

/// A debuginfod client. It supplies files from the cache, and downloads those that are missing.
pub struct Client {
    /// The cache, which is opened at first use, and a note if it is not in its standard place.
    cache: OnceLock<Result<(Cache, Option<String>), Diagnostic>>,
    /// Held throughout a download, so that two threads never fetch one file.
    downloads: Mutex<Downloads>,
}

struct Downloads {
    /// Each server, with the reason if it is unusable. One that is down is not asked again, or each
    /// module would wait for it.
    servers: Vec<(Server, Option<Diagnostic>)>,
    limits: Limits,
    observer: Box<dyn DownloadObserver>,
    /// The files that could not be had. `None` means that no server has the file.
    failures: HashMap<(Artifact, BuildId), Option<Diagnostic>>,
    has_begun: bool,
    was_interrupted: bool,
}

impl Client {
    /// Makes a client, or returns `None` unless `DEBUGINFOD_URLS` names a server. Neither the cache
    /// nor the network is touched until a file is asked for.
    pub fn from_environment(observer: Box<dyn DownloadObserver>) -> Option<Arc<Self>> {
        let unusable = |server: &Server| {
            let message =
                format!("{} was not asked: IMA signatures are not checked", server.name());
            server.needs_signatures.then(|| Diagnostic::new(message, "put `ima:ignore` before it"))
        };
        let servers = settings::servers().into_iter().map(|it| (unusable(&it), it));
        let servers: Vec<_> = servers.map(|(failure, server)| (server, failure)).collect();
        (!servers.is_empty()).then(|| {
            let downloads = Downloads {
                servers,
                limits: Limits::from_environment(),
                observer,
                failures: HashMap::new(),
                has_begun: false,
                was_interrupted: false,
            };
            Arc::new(Self { cache: OnceLock::new(), downloads: downloads.into() })
        })
    }

    /// A supplier that never waits for the network.
    pub fn cache_only(self: &Arc<Self>) -> Arc<dyn Supplier> {
        Arc::new(CacheOnly(self.clone()))
    }

    fn cache(&self) -> Result<&(Cache, Option<String>), Diagnostic> {
        let no_cache = |causes| {
            let message = format!("there is nowhere to keep downloads ({causes})");
            Diagnostic::new(
                message,
                "set DEBUGINFOD_CACHE_PATH to a folder that only you can change",
            )
        };
        self.cache.get_or_init(|| Cache::open().map_err(no_cache)).as_ref().map_err(Clone::clone)
    }
}

impl Supplier for Client {
    fn supply(&self, artifact: Artifact, id: &BuildId, subject: &Path) -> Supplied {
        let (cache, remark) = self.cache()?;
        let mut downloads = self.downloads.lock().expect("downloading does not panic");
        match cache.look_up(artifact, id) {
            Lookup::Found(binary) => return Ok(Some(*binary)),
            Lookup::RecentMiss => return Ok(None),
            Lookup::Unknown => {}
        }
        if let Some(failure) = downloads.failures.get(&(artifact, id.clone())) {
            return failure.clone().map_or(Ok(None), Err);
        }
        if !std::mem::replace(&mut downloads.has_begun, true) {
            remark.iter().for_each(|remark| downloads.observer.note(remark));
            let _only_costs_room = cache.clean_if_due();
        }
        let fetched = downloads.fetch(cache, artifact, id, subject).unwrap_or_else(|cause| {
            let message = format!("cannot write in debuginfod's cache: {cause}");
            Err(Diagnostic::new(message, "make room, or set DEBUGINFOD_CACHE_PATH"))
        });
        if !matches!(fetched, Ok(Some(_))) {
            downloads.failures.insert((artifact, id.clone()), fetched.as_ref().err().cloned());
        }
        fetched
    }
}

type Supplied = Result<Option<Binary>, Diagnostic>;

impl Downloads {
    fn fetch(
        &mut self,
        cache: &Cache,
        artifact: Artifact,
        id: &BuildId,
        subject: &Path,
    ) -> io::Result<Supplied> {
        let what = cache::name_of(artifact);
        let mut first_failure = None;
        let interrupted = || Diagnostic::new("downloading was interrupted", "`report` takes it up");
        for (server, outage) in &mut self.servers {
            if self.was_interrupted {
                return Ok(Err(interrupted()));
            } else if outage.is_some() {
                first_failure = first_failure.or(outage.clone());
                continue;
            }
            let (draft, file, path) = cache.draft(artifact, id)?;
            let url = format!("{}/buildid/{id}/{what}", server.url);
            let outcome = transfer::download(url, subject, &file, self.limits, &mut *self.observer);
            let failure = match outcome.and_then(|()| verified(file, &path, id)) {
                Ok(binary) => return draft.publish().map(|()| Ok(Some(binary))),
                Err(DownloadError::NotFound) => continue,
                Err(DownloadError::File(cause)) => {
                    let server = server.name();
                    let subject = subject.display();
                    Diagnostic::new(
                        format!("no {what} for {subject} from {server}: {cause}"),
                        ADVICE,
                    )
                }
                Err(DownloadError::Server(cause)) => {
                    let message = format!("cannot download from {}: {cause}", server.name());
                    outage.insert(Diagnostic::new(message, ADVICE)).clone()
                }
                Err(DownloadError::Interrupted) => {
                    self.was_interrupted = true;
                    return Ok(Err(interrupted()));
                }
            };
            first_failure = first_failure.or(Some(failure));
        }
        match first_failure {
            Some(failure) => Ok(Err(failure)),
            // A miss is cached only if every server has answered that it lacks the file.
            None => cache.draft(artifact, id)?.0.publish().map(|()| Ok(None)),
        }
    }
}

fn verified(file: std::fs::File, path: &Path, id: &BuildId) -> Result<Binary, DownloadError> {
    match Binary::from_file(file, path) {
        Ok(binary) if binary.build_id() == Some(id) => Ok(binary),
        Ok(_) => Err(DownloadError::File("it sent a file with another build id".into())),
        Err(error) => {
            Err(DownloadError::File(format!("what it sent is unusable: {}", error.cause())))
        }
    }
}

#[derive(Debug)]
struct CacheOnly(Arc<Client>);

impl Supplier for CacheOnly {
    fn supply(&self, artifact: Artifact, id: &BuildId, _: &Path) -> Supplied {
        match self.0.cache()?.0.look_up(artifact, id) {
            Lookup::Found(binary) => Ok(Some(*binary)),
            Lookup::RecentMiss | Lookup::Unknown => Ok(None),
        }
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
