//! Builds and records the programs of `tests/programs/lttng`.

use crate::lab::Lab;
use crate::tracepoints::expect::Trace;
use serde_json::Value;

/// `$EXPOSED` makes each module's tracepoint bookkeeping visible to the others.
const PRELUDE: &str = r#"
    HERE=$PROGRAMS/lttng
    FLAGS="-O2 -g -fwrapv -I$HERE -I$HERE/plugins"
    EXPOSED='-Dvisibility(x)=visibility("default") -Wl,-z,start-stop-visibility=default'
    compile() { ${CC:-gcc} $FLAGS "${@:3}" $HERE/$1 -o $2 -llttng-ust{,-common} -ldl; }
"#;

/// Runs shell lines in a new lab. There `compile SOURCE OUTPUT FLAGS` links with LTTng-UST.
#[track_caller]
pub fn build(script: &str) -> Lab {
    let lab = Lab::new();
    lab.sh(&format!("{PRELUDE}{script}"));
    lab
}

#[track_caller]
pub fn record(lab: &Lab, arguments: &str) -> Trace {
    lab.sh(&format!("timeout -k 5 100 tracewright record {arguments}"));
    Trace::read(lab, arguments)
}

/// One field of each event with this name.
pub fn values(trace: &Trace, name: &str, field: &str) -> Vec<Value> {
    trace.named(name).map(|event| event["fields"][field].clone()).collect()
}
