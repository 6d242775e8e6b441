//! Rust frames: a module, a trait's method and a generic function, on top of the standard library.

use std::time::{Duration, Instant};

mod hotel {
    pub trait Guest {
        fn rest(&self) -> u32;
    }

    pub struct Tourist(pub super::Duration);

    impl Guest for Tourist {
        #[inline(never)]
        fn rest(&self) -> u32 {
            std::thread::sleep(self.0);
            // Work after the call, which the compiler cannot fold, keeps this frame on the stack.
            std::process::id()
        }
    }

    #[inline(never)]
    pub fn stay<G: Guest>(guest: &G) -> u32 {
        guest.rest() ^ guest.rest() ^ guest.rest()
    }
}

fn gate(word: &str) {
    if std::env::var_os("WORKLOAD_GATE").is_some() {
        eprintln!("{word}");
        std::io::stdin().read_line(&mut String::new()).unwrap();
    }
}

fn main() {
    gate("ready");
    let began = Instant::now();
    let pid = hotel::stay(&hotel::Tourist(Duration::from_millis(200)));
    let ns = began.elapsed().as_nanos();
    let stack = "...;%Tourist%::rest;sleeper::hotel::stay%;sleeper::main;...;...;main;<root>";
    print!(r#"{{"program":"rust","scene":"sleep","pid":{pid},"tid":{pid},"stack":"{stack}","#);
    print!(r#""state":"S","kernel":"nanosleep","count":3,"ns":{ns},"least_ns":600000000,"#);
    println!(r#""waker":{{"kind":"timer"}}}}"#);
    gate("done");
}
