use std::ffi::c_void;

use libmimalloc_sys::{mi_free, mi_malloc, mi_realloc, mi_zalloc};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

unsafe extern "C" fn allocate_zeroed(count: usize, size: usize) -> *mut c_void {
    // SAFETY: `mi_zalloc` accepts any size.
    unsafe { mi_zalloc(count.saturating_mul(size)) }
}

fn main() -> std::process::ExitCode {
    // tree-sitter allocates each node, which is slower with the C library's allocator.
    // SAFETY: there is no other thread, and tree-sitter has allocated nothing.
    unsafe {
        tree_sitter::set_allocator(
            Some(mi_malloc),
            Some(allocate_zeroed),
            Some(mi_realloc),
            Some(mi_free),
        );
    }
    hintsmith::cli::main()
}
