//! zstd with one context for each thread, since making a context takes longer than compressing most
//! objects.

use std::cell::RefCell;
use std::io;

use zstd::bulk::{Compressor, Decompressor};

const LEVEL: i32 = 1;
/// A damaged header may claim any size, so no more than this is allocated in advance.
const MAX_TRUSTED_BYTES: u64 = 64 << 20;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    COMPRESSOR
        .with_borrow_mut(|it| it.set_compression_level(LEVEL).and_then(|()| it.compress(bytes)))
}

pub fn decompress(bytes: &[u8]) -> Option<Vec<u8>> {
    match zstd::zstd_safe::get_frame_content_size(bytes).ok()? {
        Some(size @ ..=MAX_TRUSTED_BYTES) => {
            DECOMPRESSOR.with_borrow_mut(|it| it.decompress(bytes, size as usize)).ok()
        }
        _ => zstd::decode_all(bytes).ok(),
    }
}
