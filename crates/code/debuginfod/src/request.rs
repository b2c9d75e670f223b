//! Makes one request on a thread of its own, so that the caller can give up at any moment.

use crate::{proxy, settings};
use std::io::{self, Read};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, thread};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const CHUNK_SIZE: usize = 64 << 10;
const QUEUED_CHUNKS: usize = 16;

/// A message from the thread that makes the request.
pub enum Message {
    /// The length of the body in bytes.
    Size(u64),
    /// The pieces are to be unpacked with gzip.
    Compressed,
    Chunk(Vec<u8>),
    End,
    NotFound,
    /// The server answered, but not with the file.
    Status(u16),
    Failure(String),
}

/// Starts the request. If the receiver is dropped, the thread ends at its next chunk, or after
/// twice `timeout`.
pub fn start(url: String, timeout: Option<Duration>) -> io::Result<Receiver<Message>> {
    let (sender, messages) = mpsc::sync_channel(QUEUED_CHUNKS);
    thread::Builder::new().name("download".into()).spawn(move || {
        let last = match read(&url, timeout.map(|it| 2 * it), &sender) {
            Ok(()) => Message::End,
            Err(ureq::Error::StatusCode(404)) => Message::NotFound,
            Err(ureq::Error::StatusCode(status)) => Message::Status(status),
            Err(ureq::Error::Io(cause)) => Message::Failure(cause.to_string()),
            Err(ureq::Error::BadUri(_)) => Message::Failure("that is not a usable URL".into()),
            Err(cause) => Message::Failure(cause.to_string()),
        };
        let _may_have_given_up = sender.send(last);
    })?;
    Ok(messages)
}

fn read(
    url: &str,
    timeout: Option<Duration>,
    out: &SyncSender<Message>,
) -> Result<(), ureq::Error> {
    let send = |message| out.send(message).map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe));
    let (size, mut body): (_, Box<dyn Read>) = match url.strip_prefix("file://") {
        Some(path) if !fs::exists(path)? => return Err(ureq::Error::StatusCode(404)),
        Some(path) => (Some(fs::metadata(path)?.len()), Box::new(fs::File::open(path)?)),
        None => {
            let answer = get(url, timeout)?;
            if answer
                .headers()
                .get("content-encoding")
                .is_some_and(|it| it == "gzip" || it == "x-gzip")
            {
                send(Message::Compressed)?;
            }
            let body = answer.into_body();
            (body.content_length(), Box::new(body.into_reader()))
        }
    };
    size.map(Message::Size).into_iter().try_for_each(send)?;
    let mut chunk = vec![0; CHUNK_SIZE];
    while let length @ 1.. = body.read(&mut chunk)? {
        send(Message::Chunk(chunk[..length].into()))?;
    }
    Ok(())
}

fn get(
    url: &str,
    timeout: Option<Duration>,
) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
    let proxy = url.parse().ok().and_then(|url| proxy::for_url(&url, |it| std::env::var(it).ok()));
    let proxy = proxy.map(|proxy| ureq::Proxy::new(&proxy)).transpose()?;
    let request = agent(timeout).get(url).config().proxy(proxy).build();
    let headers = settings::headers().into_iter();
    headers.fold(request, |request, (name, value)| request.header(name, value)).call()
}

/// The shared HTTP client, which trusts the machine's root certificates.
fn agent(timeout: Option<Duration>) -> &'static ureq::Agent {
    static AGENT: OnceLock<ureq::Agent> = OnceLock::new();
    AGENT.get_or_init(|| {
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
        #[allow(deprecated, reason = "its post-quantum successor is a large C library to build")]
        let cryptography = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
            .unversioned_rustls_crypto_provider(cryptography.into());
        ureq::Agent::config_builder()
            .user_agent(concat!("tracewright/", env!("CARGO_PKG_VERSION")))
            .tls_config(tls.build())
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .max_idle_connections(0)
            .build()
            .into()
    })
}
