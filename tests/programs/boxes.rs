// One vector is lost, one stays reachable and one is dropped.
static mut KEPT: Vec<u8> = Vec::new();

#[inline(never)]
fn lose() {
    std::mem::forget(vec![1u8; 300_000]);
}

#[inline(never)]
fn keep() {
    unsafe { KEPT = vec![1u8; 200_000] };
}

fn main() {
    drop(vec![1u8; 100_000]);
    keep();
    lose();
}
