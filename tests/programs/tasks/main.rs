//! Runs tokio tasks whose polls and delays are known: `errands MODE current|multi [COUNT]`.

use std::future::{pending, poll_fn};
use std::hint::black_box;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};
use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, LocalSet, spawn, spawn_blocking, spawn_local, yield_now};
use tokio::time::sleep;

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[inline(always)]
fn spin(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        (0..10_000).for_each(|turn| _ = black_box(turn));
    }
}

/// It is polled once more than it yields.
async fn polite(yields: u64) {
    for _ in 0..yields {
        yield_now().await;
    }
}

#[inline(never)]
fn read_config() {
    std::thread::sleep(millis(80));
    black_box(());
}

async fn rude() {
    yield_now().await;
    read_config();
    yield_now().await;
}

#[inline(never)]
fn start_rude() -> JoinHandle<()> {
    black_box(spawn(rude()))
}

async fn join_all(handles: Vec<JoinHandle<()>>) {
    for handle in handles {
        handle.await.unwrap();
    }
}

/// One task among many blocks its worker. A blocking task takes longer, which is no fault.
async fn blocker(count: u64) {
    let mut handles: Vec<_> = (0..count).map(|_| spawn(polite(9))).collect();
    handles.push(start_rude());
    handles.push(spawn_blocking(|| std::thread::sleep(millis(200))));
    join_all(handles).await;
}

/// Defines a future that yields so often, and has a type and a name of its own.
macro_rules! futures {
    ($($name:ident $yields:literal),*) => {
        $(async fn $name() {
            polite($yields).await;
            black_box(stringify!($name));
        })*
    };
}
futures!(wrapped_one 1, wrapped_two 2, boxed_three 3, boxed_four 4, local_five 5, orphan_six 6);

async fn large() {
    let bytes = [1_u8; 40_000];
    polite(7).await;
    black_box(&bytes);
}

/// It wakes itself twice in each of its first eight polls, and once in its last.
async fn restless() {
    let mut polls = 0;
    poll_fn(|context| {
        polls += 1;
        context.waker().wake_by_ref();
        if polls > 8 {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

async fn panicking() {
    polite(9).await;
    panic!("as planned");
}

async fn aborted(polled: oneshot::Sender<()>) {
    polled.send(()).unwrap();
    pending::<()>().await;
}

async fn woken_from_outside(receiver: oneshot::Receiver<()>, polled: std::sync::mpsc::Sender<()>) {
    polled.send(()).unwrap();
    receiver.await.unwrap();
}

async fn unpolled(text: String) {
    black_box(text);
}

fn spawn_logged(future: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    spawn(async move {
        future.await;
        black_box("done");
    })
}

/// Tasks that begin and end in every way.
async fn kinds() {
    let boxed: [Pin<Box<dyn Future<Output = ()> + Send>>; 2] =
        [Box::pin(boxed_three()), Box::pin(boxed_four())];
    let mut handles: Vec<_> = black_box(boxed).into_iter().map(spawn).collect();
    handles.extend([spawn_logged(wrapped_one()), spawn_logged(wrapped_two())]);
    handles.extend([spawn(large()), spawn(restless())]);
    handles.extend(spawn(async { Some(spawn(orphan_six())) }).await.unwrap());
    LocalSet::new().run_until(async { spawn_local(local_five()).await.unwrap() }).await;
    spawn(panicking()).await.unwrap_err();

    let (polled, has_polled) = oneshot::channel();
    let handle = spawn(aborted(polled));
    has_polled.await.unwrap();
    sleep(millis(30)).await;
    handle.abort();
    handle.await.unwrap_err();

    let (sender, receiver) = oneshot::channel();
    let (polled, has_polled) = std::sync::mpsc::channel();
    handles.push(spawn(woken_from_outside(receiver, polled)));
    std::thread::spawn(move || {
        has_polled.recv().unwrap();
        std::thread::sleep(millis(50));
        sender.send(()).unwrap();
    });
    join_all(handles).await;

    let second = Builder::new_current_thread().build().unwrap();
    second.spawn(unpolled("never".into()));
    second.shutdown_background();
}

#[inline(never)]
fn price_order() {
    spin(millis(60));
}

#[inline(never)]
fn count_stock() {
    spin(millis(1));
}

async fn pricing(answer: oneshot::Sender<()>) {
    sleep(millis(80)).await;
    price_order();
    answer.send(()).unwrap();
}

async fn bystander() {
    loop {
        count_stock();
        sleep(millis(1)).await;
    }
}

async fn request() {
    let (answer, answered) = oneshot::channel();
    spawn(pricing(answer));
    answered.await.unwrap();
}

/// A task waits for another, which sleeps and then computes, beside one that nobody waits for.
async fn chain() {
    spawn(bystander());
    spawn(request()).await.unwrap();
}

/// `--calls` cannot time a future, so this stands for a request that is sent from a plain thread.
#[inline(never)]
fn ask(runtime: &tokio::runtime::Handle) {
    let (answer, answered) = oneshot::channel();
    runtime.spawn(pricing(answer));
    answered.blocking_recv().unwrap();
}

async fn asked() {
    spawn(bystander());
    let runtime = tokio::runtime::Handle::current();
    spawn_blocking(move || ask(&runtime)).await.unwrap();
}

async fn short(number: u64) {
    black_box(number);
}

/// Short tasks, whose memory is reused.
async fn many(count: u64) {
    for first in (0..count).step_by(100) {
        join_all((first..count.min(first + 100)).map(|it| spawn(short(it))).collect()).await;
    }
}

/// Prints what a poll takes, with its wake.
async fn polls(count: u64) {
    let start = Instant::now();
    join_all((0..100).map(|_| spawn(polite(count / 100))).collect()).await;
    println!("ns_per_poll {}", start.elapsed().as_nanos() as f64 / count as f64);
}

/// A poll that outlasts the program, with a ready task behind it.
async fn stuck() {
    spawn(async {
        spawn(polite(1));
        std::thread::sleep(millis(100));
        std::process::exit(0);
    })
    .await
    .unwrap();
}

/// Runs for so many milliseconds.
async fn service(time: u64) {
    spawn(bystander());
    println!("ready");
    sleep(millis(time)).await;
}

/// Serves a quick page and a slow one, and prints its port.
#[cfg(feature = "axum")]
async fn server() {
    use axum::routing::get;
    let router = axum::Router::new()
        .route("/stock", get(async || count_stock()))
        .route("/order", get(async || spawn(request()).await.unwrap()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("{}", listener.local_addr().unwrap().port());
    axum::serve(listener, router).await.unwrap();
}

fn main() {
    #[cfg(feature = "console-subscriber")]
    console_subscriber::ConsoleLayer::builder().server_addr(([127, 0, 0, 1], 0)).init();
    let arguments: Vec<_> = std::env::args().collect();
    let count = arguments.get(3).map_or(50, |count| count.parse().unwrap());
    let mut builder = match arguments[2].as_str() {
        "current" => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    builder.worker_threads(2).enable_all().build().unwrap().block_on(async {
        match arguments[1].as_str() {
            "blocker" => blocker(count).await,
            "kinds" => kinds().await,
            "chain" => chain().await,
            "asked" => asked().await,
            "many" => many(count).await,
            "polls" => polls(count).await,
            "stuck" => stuck().await,
            "service" => service(count).await,
            #[cfg(feature = "axum")]
            "server" => server().await,
            mode => panic!("there is no mode {mode}"),
        }
    });
}
