//! Wake-ups as flows, and a track for each async task.

use super::{TrackKey, Writer, annotation, messages};
use crate::fields::FieldValue;
use messages::TrackEvent;
use std::io::{self, Write};
use tracewright_analysis::{Pause, Poll, ReadiedBy, Turn, VisitedRecord};
use tracewright_recording::{Body, Record, StackId, Thread};
use tracewright_schema::Number;

impl<W: Write> Writer<'_, W> {
    /// Marks a wake on its waker's track, and gives the flow that starts there.
    fn start_flow(
        &mut self,
        time: u64,
        waker: Thread,
        name: &str,
        stack: Option<StackId>,
    ) -> io::Result<u64> {
        self.last_flow += 1;
        let annotations = self.stack("stack", stack).into_iter().collect();
        let event = self.event(TrackKey::Thread(waker), "wake", name, annotations)?;
        let event = TrackEvent { flows: vec![self.last_flow], ..event };
        self.put(time, messages::INSTANT, event).map(|()| self.last_flow)
    }

    /// Draws a flow from a waker to the end of the sleep that the record is.
    pub(super) fn wake_up(
        &mut self,
        sleep: &Record,
        (waker, stack): (Thread, StackId),
    ) -> io::Result<()> {
        let flow = self.start_flow(sleep.time, waker, "wake", Some(stack))?;
        let event = self.event(TrackKey::Thread(sleep.thread), "wake", "woken", Vec::new())?;
        self.put(sleep.time, messages::INSTANT, TrackEvent { ending_flows: vec![flow], ..event })
    }

    /// Takes every record. A poll that never returns has no end, which Perfetto shows as such.
    pub(super) fn follow_task(&mut self, seen: &VisitedRecord) -> io::Result<()> {
        let mut change = None;
        self.schedule.follow(seen.original, seen.poll.copied(), |turn| change = Some(turn));
        let Record { time, thread, body } = *seen.original;
        match (change, seen.poll, body) {
            (Some(Turn::Began(index, pause)), Some(poll), _) if seen.is_selected => {
                self.shown_polls.insert((thread, poll.task));
                self.begin_poll(thread, poll, pause, self.schedule.tasks[index].spawn_stack)
            }
            (Some(Turn::Ended(_, poll)), _, Body::Task(_))
                if self.shown_polls.remove(&(thread, poll.task)) =>
            {
                let track = Some(self.track(TrackKey::Polls(thread.pid, poll.task))?);
                self.put(time, messages::SLICE_END, TrackEvent { track, ..TrackEvent::default() })
            }
            _ => Ok(()),
        }
    }

    fn begin_poll(
        &mut self,
        thread: Thread,
        poll: &Poll,
        pause: Pause,
        spawn_stack: Option<StackId>,
    ) -> io::Result<()> {
        let key = TrackKey::Polls(thread.pid, poll.task);
        let flow = match pause.readied_by {
            Some(ReadiedBy::Spawner(it)) => {
                Some(self.start_flow(pause.ready, it, "spawn", spawn_stack)?)
            }
            Some(ReadiedBy::Waker(it)) => Some(self.start_flow(pause.ready, it, "wake", None)?),
            None => None,
        };
        if pause.ready < pause.end {
            let ready = self.event(key, "task", "ready", Vec::new())?;
            self.put_slice(pause.ready..pause.end, ready)?;
        }
        let tid = annotation("tid", FieldValue::Number(Number::Unsigned(thread.tid.into())));
        let name = self.recording.future_name(poll.future.name).unwrap_or("poll");
        let event = self.event(key, "poll", name, vec![tid])?;
        let event = TrackEvent { ending_flows: flow.into_iter().collect(), ..event };
        self.put(poll.start, messages::SLICE_BEGIN, event)
    }
}
