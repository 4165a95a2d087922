//! The short form of `tests/bench/run soak`.

#[test]
fn every_promise_holds_through_every_fault() {
    agentwire_harness::soak::run(20, 1600, 1);
}
