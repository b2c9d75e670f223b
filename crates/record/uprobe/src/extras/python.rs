//! Walks a thread's Python frames. It does what [`tracewright_channel::python::Walk`] does, in BPF.

use super::ExtrasCode;
use super::state::{StateCode, state};
use crate::bpf::assembler::{
    Arithmetic::*, Assembler, Condition::*, Label, Operand, Register, Register::*, Width::*,
};
use crate::bpf::helper::Helper;
use crate::bpf::walk::GOLDEN_RATIO;
use tracewright_channel::extras::{MAX_STEPS, PART_LIMITS, ending, tag};
use tracewright_channel::python::{
    ASCII, COMPACT, HASHED_BYTES, MAX_OBJECT_BYTES, SEEN_KEYS, ThreadIdentity,
};

/// The offset in the state of a field of the interpreter's layout.
macro_rules! layout {
    ($field:ident) => {
        state!(row.layout.$field)
    };
}

/// Loads a field of the layout.
fn offset(code: &mut Assembler, to: Register, field: i16) {
    code.load(Four, to, Record, field);
}

/// Loads the word from the copy of an object at the offset that a field of the layout gives.
fn field(code: &mut Assembler, to: Register, copy: i16, field: i16) {
    offset(code, to, field);
    code.compute(And, to, MAX_OBJECT_BYTES as i32 - 1);
    code.compute(Add, to, Record);
    code.load(Eight, to, to, copy);
}

/// Copies as much of the object at `R3` as `R2` says, and leaves 0 in `R0` if it could.
fn copy_object(code: &mut Assembler, copy: i16) {
    code.compute(And, R2, 2 * MAX_OBJECT_BYTES as i32 - 1);
    code.read_into(copy);
}

/// Sets `R0` to the word of the program's object at the offset that a field of the layout gives.
fn follow(code: &mut Assembler, object: Register, field: i16) {
    offset(code, R3, field);
    code.compute(Add, R3, object);
    code.read_word(Helper::ProbeReadUser);
}

/// Mixes a word into the hash in `Saved`. It clobbers `R5`.
fn mix(code: &mut Assembler, word: Register) {
    code.compute(Xor, Saved, word);
    code.set_wide(R5, GOLDEN_RATIO);
    code.compute(Multiply, Saved, R5);
    code.set(R5, Saved);
    code.compute(ShiftRight, R5, 32);
    code.compute(Xor, Saved, R5);
}

/// Makes the first word of an entry, of which `high_half` has the high half so far.
fn first_word(code: &mut Assembler, high_half: Register, low_half: impl Into<Operand>) {
    code.compute(ShiftLeft, high_half, 32);
    code.compute(Or, high_half, low_half);
}

/// Limits the size in a register.
fn limit(code: &mut Assembler, size: Register, most: usize) {
    let fits = code.label();
    code.jump_if(AtMost, size, most as i32, fits);
    code.set(size, most as i32);
    code.place(fits);
}

pub struct Functions<'a> {
    extras: &'a ExtrasCode<'a>,
    step: Label,
    identify: Label,
    locate_string: Label,
}

impl<'a> Functions<'a> {
    pub fn new(code: &mut Assembler, extras: &'a ExtrasCode<'a>) -> Self {
        Self { extras, step: code.label(), identify: code.label(), locate_string: code.label() }
    }

    /// Emits the code in the outermost function.
    pub fn send(&self, code: &mut Assembler) {
        let done = code.label();
        code.get(Entry, state!(row.python_runtime));
        code.jump_if(Equal, Entry, 0, done);
        follow(code, Entry, layout!(first_interpreter));
        code.put(state!(interpreter), R0);
        for variable in
            [state!(thread), state!(frame), state!(has_frames), state!(code), state!(file)]
        {
            code.put_number(variable, 0);
        }
        code.put_number(state!(ending), ending::TOO_DEEP.into());
        code.repeat(self.step, MAX_STEPS);
        code.get(R1, state!(has_frames));
        code.jump_if(Equal, R1, 0, done);
        code.get(R1, state!(ending));
        code.compute(ShiftLeft, R1, 8);
        code.compute(Or, R1, i32::from(tag::END));
        code.append(&[R1]);
        code.place(done);
    }

    /// Emits the functions that this calls.
    pub fn place(&self, code: &mut Assembler) {
        let [at_frame, at_thread, at_interpreter] = [(); 3].map(|()| code.label());
        code.place(self.step);
        code.enter_function(R2);
        self.extras.make_room(code);
        for (variable, place) in [
            (state!(frame), at_frame),
            (state!(thread), at_thread),
            (state!(interpreter), at_interpreter),
        ] {
            code.get(Entry, variable);
            code.jump_if(NotEqual, Entry, 0, place);
        }
        code.put_number(state!(ending), ending::WHOLE.into());
        code.exit_with(1);

        code.place(at_interpreter);
        follow(code, Entry, layout!(first_thread));
        code.put(state!(thread), R0);
        follow(code, Entry, layout!(next_interpreter));
        code.put(state!(interpreter), R0);
        code.exit();

        code.place(at_thread);
        look_at_thread(code);
        code.place(at_frame);
        self.look_at_frame(code);
        self.place_identify(code);
        self.place_locate_string(code);
    }

    /// Sends the frame at `Entry`, and ends the step.
    fn look_at_frame(&self, code: &mut Assembler) {
        let [is_function, is_known, has_no_copies, has_start, torn] =
            [(); 5].map(|()| code.label());
        let frame = state!(frame_fields);
        let load_flag = |code: &mut Assembler| {
            field(code, R2, frame, layout!(flag));
            code.compute(And, R2, 0xff);
        };
        offset(code, R2, layout!(frame_bytes));
        code.set(R3, Entry);
        copy_object(code, frame);
        code.jump_if(NotEqual, R0, 0, torn);
        field(code, R1, frame, layout!(previous));
        code.jump_if(Equal, R1, Entry, torn);
        code.get(R2, state!(innermost_frame));
        code.jump_if(Equal, R1, R2, torn);
        code.put(state!(frame), R1);
        load_flag(code);
        offset(code, R1, layout!(first_entry_flag));
        code.jump_if(Below, R2, R1, is_function);
        code.set(R1, i32::from(tag::ENTRY));
        code.append(&[R1, Entry]);
        code.exit();

        code.place(is_function);
        field(code, Entry, frame, layout!(code));
        code.compute(And, Entry, -4);
        code.jump_if(Equal, Entry, 0, torn);
        code.get(R1, state!(code));
        code.jump_if(Equal, R1, Entry, is_known);
        code.put(state!(code), Entry);
        offset(code, R2, layout!(code_bytes));
        code.set(R3, Entry);
        copy_object(code, state!(code_fields));
        code.jump_if(NotEqual, R0, 0, torn);
        code.set(R1, Context);
        code.call_function(self.identify);
        self.extras.make_room(code);

        // `R0` gets what the position counts from.
        code.place(is_known);
        offset(code, R0, layout!(instructions));
        code.jump_if(Equal, R0, 0, has_start);
        offset(code, R1, layout!(copies));
        code.jump_if(Equal, R1, 0, has_no_copies);
        field(code, R3, frame, layout!(copy_index));
        code.compute(And, R3, 0xffff);
        code.compute(Add, R3, 1);
        code.compute(ShiftLeft, R3, 3);
        field(code, R1, state!(code_fields), layout!(copies));
        code.compute(Add, R3, R1);
        code.read_word(Helper::ProbeReadUser);
        code.jump(has_start);
        code.place(has_no_copies);
        code.compute(Add, R0, Entry);
        code.place(has_start);
        field(code, R1, frame, layout!(position));
        code.compute(Subtract, R1, R0);
        load_flag(code);
        code.compute(ShiftLeft, R2, 8);
        code.compute(Or, R2, i32::from(tag::FRAME));
        first_word(code, R1, R2);
        code.get(R2, state!(key));
        code.append(&[R1, R2]);
        code.exit();

        code.place(torn);
        code.put_number(state!(ending), ending::TORN.into());
        code.exit_with(1);
    }

    /// The function that works out the key of the code object that has been copied, and defines it if it is
    /// new.
    fn place_identify(&self, code: &mut Assembler) {
        let has_file = code.label();
        let object = state!(code_fields);
        let part = |index: i16| layout!(parts) + 4 * index;
        code.place(self.identify);
        code.enter_function(R1);
        field(code, Entry, object, part(1));
        code.get(R1, state!(file));
        code.jump_if(Equal, R1, Entry, has_file);
        code.put(state!(file), Entry);
        self.hash_string(code);
        code.put(state!(file_hash), Saved);
        code.place(has_file);
        field(code, Entry, object, part(0));
        self.hash_string(code);
        for variable in [state!(row.salt), state!(code), state!(file_hash)] {
            code.get(R1, variable);
            mix(code, R1);
        }
        field(code, R1, object, part(2));
        mix(code, R1);
        field(code, Entry, object, layout!(first_line));
        first_word(code, Entry, i32::from(tag::CODE));
        mix(code, Entry);
        code.put(state!(key), Saved);

        code.set_map_value(R1, &self.extras.seen);
        code.set_sum(R2, R1, 8 * SEEN_KEYS as i32);
        code.load(Eight, R2, R2, 0);
        code.compute(Xor, R2, Saved);
        code.set(R3, Saved);
        code.compute(And, R3, SEEN_KEYS as i32 - 1);
        code.compute(ShiftLeft, R3, 3);
        code.compute(Add, R1, R3);
        code.load(Eight, R3, R1, 0);
        code.exit_unless(NotEqual, R3, R2);
        code.store(Eight, R1, 0, R2);

        code.append(&[Entry, Saved]);
        for (index, most) in (0..).zip(PART_LIMITS) {
            field(code, Entry, object, part(index));
            if index < 2 {
                self.locate_string(code);
            } else {
                locate_bytes(code);
            }
            append_part(code, most);
        }
        code.exit();
    }

    fn locate_string(&self, code: &mut Assembler) {
        code.set(R1, Context);
        code.set(R2, Entry);
        code.call_function(self.locate_string);
    }

    /// Sets `Saved` to the hash of the string at `Entry`.
    fn hash_string(&self, code: &mut Assembler) {
        let words = (state!(hashed)..).step_by(8).take(HASHED_BYTES / 8);
        self.locate_string(code);
        words.clone().for_each(|word| code.put_number(word, 0));
        code.get(R3, state!(part_data));
        code.get(R2, state!(part_size));
        code.set(Saved, Entry);
        mix(code, R2);
        code.compute(Add, R3, R2);
        limit(code, R2, HASHED_BYTES);
        code.compute(Subtract, R3, R2);
        code.read_into(state!(hashed));
        for word in words {
            code.get(R1, word);
            mix(code, R1);
        }
    }

    /// The function that finds the data of the string that its second argument points to.
    fn place_locate_string(&self, code: &mut Assembler) {
        let has_offset = code.label();
        let object = state!(other_fields);
        code.place(self.locate_string);
        code.set(Entry, R2);
        code.enter_function(R1);
        code.put_number(state!(part_size), 0);
        code.put_number(state!(part_width), 0);
        offset(code, R2, layout!(string_state));
        code.compute(Add, R2, 4);
        code.set(R3, Entry);
        copy_object(code, object);
        field(code, R1, object, layout!(string_state));
        offset(code, R2, layout!(kind_shift));
        code.compute(And, R2, 31);
        code.compute(ShiftRight, R1, R2);
        code.set(R2, R1);
        code.compute(And, R2, COMPACT as i32);
        // That is also so if it could not be read.
        code.exit_unless(NotEqual, R2, 0);
        offset(code, R3, layout!(wide_data));
        code.set(R2, R1);
        code.compute(And, R2, ASCII as i32);
        code.jump_if(Equal, R2, 0, has_offset);
        offset(code, R3, layout!(ascii_data));
        code.place(has_offset);
        code.compute(Add, R3, Entry);
        code.put(state!(part_data), R3);
        code.compute(And, R1, 7);
        code.put(state!(part_width), R1);
        field(code, R2, object, layout!(length));
        code.compute(Multiply, R2, R1);
        code.put(state!(part_size), R2);
        code.exit();
    }
}

/// Starts on the frames of the thread state at `Entry` if it is this thread's, and ends the step.
fn look_at_thread(code: &mut Assembler) {
    let [has_cframe, is_in_cframe, has_frame] = [(); 3].map(|()| code.label());
    let thread = state!(other_fields);
    offset(code, R2, layout!(thread_bytes));
    code.set(R3, Entry);
    // If that fails, the copy has no next thread and no frame.
    copy_object(code, thread);
    field(code, R1, thread, layout!(next_thread));
    code.put(state!(thread), R1);
    code.get(R1, state!(thread_pointer));
    field(code, R2, thread, layout!(thread_id));
    code.compute(Subtract, R1, R2);
    code.exit_unless(Below, R1, ThreadIdentity::REACH as i32);
    offset(code, Saved, layout!(cframe));
    code.jump_if(Equal, Saved, 0, has_cframe);
    field(code, Saved, thread, layout!(cframe));
    code.place(has_cframe);
    offset(code, R1, layout!(is_frame_in_cframe));
    code.jump_if(NotEqual, R1, 0, is_in_cframe);
    field(code, R0, thread, layout!(current_frame));
    code.jump(has_frame);
    code.place(is_in_cframe);
    follow(code, Saved, layout!(current_frame));
    code.place(has_frame);
    code.set(Entry, R0);
    code.exit_unless(NotEqual, Entry, 0);
    code.put(state!(frame), Entry);
    code.put(state!(innermost_frame), Entry);
    code.put_number(state!(thread), 0);
    code.put_number(state!(has_frames), 1);
    code.set(R1, i32::from(tag::THREAD));
    code.append(&[R1, Saved, Entry]);
    code.exit();
}

/// Finds the data of the `bytes` at `Entry`.
fn locate_bytes(code: &mut Assembler) {
    let is_unreadable = code.label();
    code.put_number(state!(part_width), 0);
    offset(code, R3, layout!(length));
    code.compute(Add, R3, Entry);
    code.set(R2, 8);
    code.read_into(state!(part_size));
    code.jump_if(NotEqual, R0, 0, is_unreadable);
    code.put_number(state!(part_width), 1);
    code.place(is_unreadable);
    offset(code, R1, layout!(bytes_data));
    code.compute(Add, R1, Entry);
    code.put(state!(part_data), R1);
}

/// Adds the part that has been located, whose object is at `Entry`, with at most so many of its bytes.
fn append_part(code: &mut Assembler, most: usize) {
    let was_read = code.label();
    code.get(Saved, state!(part_size));
    limit(code, Saved, most);
    code.stream_end(R1);
    code.compute(Add, R1, 16);
    code.set(R2, Saved);
    code.get(R3, state!(part_data));
    code.call(Helper::ProbeReadUser);
    code.get(R2, state!(part_width));
    code.jump_if(Equal, R0, 0, was_read);
    code.set(Saved, 0);
    code.set(R2, 0);
    code.place(was_read);
    code.set(R1, Saved);
    first_word(code, R1, R2);
    code.append(&[Entry, R1]);
    code.compute(Add, Saved, 7);
    code.compute(And, Saved, -8);
    code.advance(Saved);
}
