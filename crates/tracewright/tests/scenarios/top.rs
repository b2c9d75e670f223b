//! `tracewright top`, into a pipe and in a real terminal.

use crate::lab::Lab;

#[test]
fn a_pipe_gets_plain_snapshots_that_add_up_to_the_whole() {
    let lab = Lab::with("faults");
    let top =
        |delay| lab.sh(&format!("tracewright top -d {delay} -e page-faults -c 1 ./faults")).stdout;
    let faults_of = |shown: &str, function: &str| -> u64 {
        let rows = shown.lines().filter(|line| line.ends_with(&format!("  {function}")));
        rows.map(|row| row.split_whitespace().next().unwrap().parse::<u64>().unwrap()).sum()
    };
    let shown = top("60s");
    assert!(faults_of(&shown, "many") == 900 && !shown.contains('\x1b'), "{shown}");
    // Only the last snapshot waits for names.
    let shown = top("100ms");
    let named = faults_of(&shown, "many");
    assert!((named..=named + faults_of(&shown, "[being named]")).contains(&900), "{shown}");
    let shown = lab.sh("tracewright top --calls libc.so:usleep ./faults").stdout;
    assert!(shown.contains(" calls in the ") && shown.contains("  usleep\n"), "{shown}");
    lab.fails("tracewright top --weight sleep true", 125, &["--off-cpu"]);
}

mod long_tier {
    use super::*;

    /// A terminal whose shell runs `command`, and then says how that ended and left the terminal.
    struct Tmux(Lab);

    impl Tmux {
        fn start(lab: Lab, command: &str) -> Self {
            lab.write(
                "session.sh",
                format!(
                    "before=$(stty -g); {command}; echo status $?\n\
                 [ $before = $(stty -g) ] && echo restored; sleep 600"
                ),
            );
            lab.sh("tmux -u -S socket new-session -d -x 100 -y 24 bash session.sh");
            Self(lab)
        }

        fn run(&self, command: &str) -> String {
            self.0.sh(&format!("tmux -S socket {command}")).stdout
        }

        /// Types the keys, and waits for a line that matches.
        #[track_caller]
        fn expect(&self, keys: &str, pattern: &str) -> String {
            self.run(&format!("send-keys {keys}"));
            self.0.until(&format!(
                "tmux -S socket capture-pane -p | tee screen | grep -E -- '{pattern}'"
            ));
            self.0.sh("cat screen").stdout
        }

        #[track_caller]
        fn assert_restored(&self, keys: &str) -> String {
            let screen = self.expect(keys, "^restored$");
            assert_eq!(self.run("display -p '#{alternate_on} #{cursor_flag}'"), "0 1\n");
            screen
        }
    }

    impl Drop for Tmux {
        fn drop(&mut self) {
            let screen =
                self.0.try_sh("tmux -S socket capture-pane -p; tmux -S socket kill-server");
            eprintln!("{}", screen.stdout);
        }
    }

    #[test]
    fn the_table_filters_opens_pauses_resizes_saves_and_ends_at_ctrl_c() {
        let lab = Lab::with("service");
        let service = lab.start("./service");
        let tmux = Tmux::start(lab, &format!("tracewright top -d 200ms -p {}", service.pid()));
        tmux.expect("", "% +service +serve$");
        assert!(!tmux.expect("/ b r i e Enter", "filter: brie$").contains(" serve\n"));
        tmux.expect("", "service +brief$");
        tmux.expect("Enter", "called by start_thread$");
        tmux.expect("Down Enter", "calls serve$");
        tmux.expect("Left Left s", "by total");

        let paused = tmux.expect("p", "^paused");
        tmux.0.sh(&format!("$PROGRAMS/await_cpu.sh {} 1000", service.pid()));
        assert_eq!(tmux.run("capture-pane -p"), paused);
        tmux.run("resize-window -x 40 -y 10");
        let narrow = tmux.expect("", "^ +self +total +function$");
        assert!(narrow.lines().last().unwrap().starts_with("q quit"), "{narrow}");

        tmux.expect("p S", "wrote ");
        assert!(tmux.assert_restored("C-c").contains("status 0"));
        let saved = tmux.0.report("top-1.twr");
        assert!(
            saved.health["ended_cleanly"] == true && saved.row("function", "serve")["self"] != 0
        );
        assert_eq!(service.finish().stdout, "done\n");
    }

    #[test]
    fn a_signal_ends_it_and_a_launched_programs_output_comes_afterwards() {
        let lab = Lab::new();
        let program = "sh -c 'echo $PPID >pid; echo hello; exec sleep 500'";
        let tmux = Tmux::start(lab, &format!("tracewright top -d 100ms -- {program}"));
        tmux.0.until("[ -s pid ]");
        assert!(!tmux.expect("", "q quit").lines().any(|line| line == "hello"));
        tmux.0.sh("kill -TERM $(cat pid)");
        let screen = tmux.assert_restored("");
        assert!(screen.contains("hello\n") && screen.contains("status 143"), "{screen}");
    }

    #[test]
    fn quitting_interrupts_a_launched_program() {
        let tmux = Tmux::start(Lab::new(), "tracewright top -- sleep 500");
        tmux.expect("", "q quit");
        assert!(tmux.assert_restored("q").contains("status 130"));
    }
}
