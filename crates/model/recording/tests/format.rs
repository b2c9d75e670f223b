//! Whatever is written reads back, and no damage does worse than lose records aloud.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::convert::Infallible;
use std::io::{Read, Seek, Write};
use tracewright_diagnostic::Diagnostic;
use tracewright_recording::*;
use tracewright_schema::{EventType, Values};

#[derive(Clone, Debug, PartialEq)]
struct Sample {
    time: u64,
    thread: Thread,
    weight: u64,
    addresses: Vec<u64>,
    end: StackEnd,
}

/// Each with whether to flush after it.
fn samples() -> impl Strategy<Value = Vec<(Sample, bool)>> {
    let sample = (
        prop_oneof![0..50u64, any::<u64>()],
        (0..3u32, any::<u32>()),
        any::<u64>(),
        prop::collection::vec(prop_oneof![0..4u64, any::<u64>()], 0..6),
        prop::sample::select(StackEnd::ALL.to_vec()),
    )
        .prop_map(|(time, (pid, tid), weight, addresses, end)| Sample {
            time,
            thread: Thread { pid, tid },
            weight,
            addresses,
            end,
        });
    prop::collection::vec((sample, prop::bool::weighted(0.2)), 0..40)
}

/// Returns the file, and its size after each flush with the number of samples in it by then.
fn write(samples: &[(Sample, bool)]) -> (Vec<u8>, Vec<(usize, usize)>) {
    let mut file = tempfile::tempfile().unwrap();
    let mut writer = Writer::new(file.try_clone().unwrap()).unwrap();
    let module = Module { kind: ModuleKind::Elf, path: "/a b/é".into(), build_id: Some(vec![7]) };
    let module = writer.add_module(&module);
    let mut flushes = vec![(12, 0)];
    for (index, (sample, flush)) in samples.iter().enumerate() {
        let mut stack = StackId::empty(sample.end);
        for &address in sample.addresses.iter().rev() {
            let frame = Frame::new(module, address, true);
            let frame = writer.intern_frame(frame);
            let function = format!("f{address}").into();
            let name =
                Name { function, file: Some("a.c".into()), line: Some(3), ..Name::default() };
            writer.name_frame(frame, &[name]);
            stack = writer.intern_stack(stack, frame);
        }
        let body = Body::Sample { stack, weight: sample.weight, counted: None };
        writer.record(&Record { time: sample.time, thread: sample.thread, body });
        if *flush {
            writer.flush();
            flushes.push((file.metadata().unwrap().len() as usize, index + 1));
        }
    }
    writer.finish(&Ending::default()).unwrap();
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    (bytes, flushes)
}

fn open(bytes: &[u8]) -> Result<Recording, OpenError> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    Recording::open(file)
}

fn read(bytes: &[u8]) -> (Vec<Sample>, Vec<Diagnostic>) {
    let recording = open(bytes).unwrap();
    let (defined, mut samples) = (&recording.definitions, Vec::new());
    let Ok(damage) = recording.visit(|&Record { time, thread, body }| {
        if let Body::Sample { stack, weight, .. } = body {
            let frames = defined.stacks.frames(stack);
            let addresses = frames.map(|frame| defined.frame(frame).address).collect();
            samples.push(Sample {
                time,
                thread,
                weight,
                addresses,
                end: defined.stacks.end(stack),
            });
        }
        Ok::<_, Infallible>(())
    });
    (samples, [recording.warnings, damage].concat())
}

/// Appends a chunk with valid checksums, as the format's description says to.
fn append_chunk(file: &mut Vec<u8>, kind: u16, payload: &[u8]) {
    let stored = zstd::bulk::compress(payload, 1).unwrap();
    let mut header = [kind.to_le_bytes(), 1u16.to_le_bytes()].concat();
    header.extend([stored.len() as u32, payload.len() as u32].map(u32::to_le_bytes).concat());
    header.extend([0; 16]);
    header.extend(crc32fast::hash(&stored).to_le_bytes());
    header.extend(crc32fast::hash(&header).to_le_bytes());
    file.extend(header.into_iter().chain(stored));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn records_come_back_in_time_order_and_ties_in_written_order(samples in samples()) {
        let mut expected: Vec<_> = samples.iter().map(|(sample, _)| sample.clone()).collect();
        expected.sort_by_key(|sample| sample.time);
        prop_assert_eq!(read(&write(&samples).0), (expected, Vec::new()));
    }

    #[test]
    fn frames_keep_their_names(samples in samples()) {
        let Recording { definitions, names, .. } = open(&write(&samples).0).unwrap();
        for (id, frame) in (0..).map(FrameId).zip(&definitions.frames) {
            let [location] = names.locations(id) else { panic!("one name was written") };
            prop_assert_eq!(names.function_name(location.function), format!("f{}", frame.address));
            prop_assert_eq!((names.string(location.file.unwrap()), location.line), ("a.c", Some(3)));
        }
    }

    #[test]
    fn damage_keeps_all_before_it_invents_nothing_and_warns(
        samples in samples(),
        place: prop::sample::Index,
        flipped_bits in prop::option::of(1..=255u8),
    ) {
        let (mut bytes, flushes) = write(&samples);
        let place = 12 + place.index(bytes.len() - 12);
        match flipped_bits {
            Some(bits) => bytes[place] ^= bits,
            None => bytes.truncate(place),
        }
        let (found, warnings) = read(&bytes);
        let (_, safe) = flushes.iter().rfind(|(size, _)| *size <= place).unwrap();
        prop_assert!(samples[..*safe].iter().all(|(sample, _)| found.contains(sample)));
        prop_assert!(found.iter().all(|found| samples.iter().any(|(sample, _)| sample == found)));
        prop_assert!(!warnings.is_empty());
    }

    #[test]
    fn nonsense_with_valid_checksums_leaves_earlier_records_alone(
        samples in samples(),
        kind in 1..16u16,
        payload in prop::collection::vec(prop_oneof![0..12u8, any::<u8>()], 0..60),
    ) {
        let (mut bytes, _) = write(&samples);
        append_chunk(&mut bytes, kind, &payload);
        prop_assert!(read(&bytes).0.len() >= samples.len());
    }
}

#[test]
fn a_chunk_of_an_unknown_kind_is_skipped() {
    let (written, _) = write(&[]);
    let mut bytes = written[..12].to_vec();
    append_chunk(&mut bytes, 999, b"from the future");
    bytes.extend(&written[12..]);
    let recording = open(&bytes).unwrap();
    assert!(recording.ended_cleanly());
    assert_eq!((recording.definitions.modules.len(), recording.warnings), (1, vec![]));
}

#[test]
fn counts_that_would_overflow_are_damage() {
    let most = u64::MAX;
    for (kind, json) in [
        (9, format!(r#"{{"events":[[{most},0],[1,0]]}}"#)),
        (14, format!(r#"{{"hooked":{most}}}"#)),
    ] {
        let (mut file, _) = write(&[]);
        append_chunk(&mut file, kind, json.as_bytes());
        assert!(read(&file).1[0].message.ends_with("a count is larger than any recording's"));
    }
}

#[test]
fn a_flood_of_warnings_is_cut_with_one_more() {
    let file = tempfile::tempfile().unwrap();
    let mut writer = Writer::new(file.try_clone().unwrap()).unwrap();
    (0..10_500).for_each(|number| writer.warn(Diagnostic::new(number.to_string(), "")));
    writer.finish(&Ending::default()).unwrap();
    let warnings = Recording::open(file).unwrap().warnings;
    assert_eq!(warnings.len(), 10_001);
    assert_eq!(warnings[10_000].message, "warnings after the first 10000 are left out");
}

#[test]
fn a_newer_format_is_refused_by_number() {
    let bytes = [&MAGIC[..], &(FORMAT_VERSION + 1).to_le_bytes()].concat();
    assert!(
        matches!(open(&bytes), Err(OpenError::NewerFormat(version)) if version == FORMAT_VERSION + 1)
    );
}

/// Events with a number, a text and a number. They take the two ways of a run in turn.
struct Events<'a>(RunType, &'a [(u64, [u64; 3], Vec<u8>)]);

impl RunSource for Events<'_> {
    fn fill<Run: EventRun>(&mut self, mut run: Run, _: &mut StackTable) -> Run {
        while let [(time, words, data), rest @ ..] = self.1
            && run.takes(*time)
            && match rest.len() % 2 {
                0 => run.event(*time, self.0, Values { words, data }, None),
                _ => run.short_event(*time, self.0, *words, data),
            }
        {
            self.1 = rest;
        }
        run
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_run_of_numbers_and_texts_of_every_length_reads_back(
        drawn in prop::collection::vec(([(any::<u64>(), 0..=64u32), (any::<u64>(), 0..=64u32)], 0..100usize, 0..60usize), 1..200),
    ) {
        let file = tempfile::tempfile().unwrap();
        let mut writer = Writer::new(file.try_clone().unwrap()).unwrap();
        let described = EventType::from_signature("event.6.a.b.u64.x.str.t.i64.y", [].into_iter()).unwrap();
        let event_type = writer.add_event_type(&described);
        let mut time = 0;
        let events = drawn.iter().map(|&(pair, length, spare)| {
            let [first, last] = pair.map(|(bits, shift)| bits.unbounded_shr(shift));
            time += first >> 8;
            let data: Vec<u8> = (0..1 + length + spare).map(|byte| byte as u8).collect();
            (time, [first, Values::span(1, length, false), last], data)
        });
        let events: Vec<_> = events.collect();
        let thread = Thread::main_of(1);
        let mut source = Events(RunType::of(event_type, &described).unwrap(), &events);
        while let [(time, words, data), rest @ ..] = source.1 {
            let body = Body::Event { event_type, values: Values { words, data }, stack: None };
            writer.record(&Record { time: *time, thread, body });
            source.1 = rest;
            writer.record_run(thread, &mut source);
            prop_assert!(rest.is_empty() || source.1.len() < rest.len());
        }
        writer.finish(&Ending::default()).unwrap();

        let decoded = |time, values: Values| {
            (time, values.words[0], values.bytes(values.words[1]).map(<[u8]>::to_vec), values.words[2])
        };
        let mut read = Vec::new();
        let Ok(damage) = Recording::open(file).unwrap().visit(|record| {
            if let Body::Event { values, .. } = record.body {
                read.push(decoded(record.time, values));
            }
            Ok::<_, Infallible>(())
        });
        let written = events.iter().map(|(time, words, data)| decoded(*time, Values { words, data }));
        prop_assert_eq!((read, damage), (written.collect(), Vec::new()));
    }
}
