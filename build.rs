fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The main thread gets 8 MB on Linux and macOS, and by default 1 MB on Windows.
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:8388608");
    }
}
