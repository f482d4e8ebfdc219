//! Plants the fault that makes an epoll loop spin, and watches a rebuild heal it.
//!
//! The fault is an always-ready, level-triggered entry that nothing owns. Other code can leave one
//! behind by duplicating a descriptor and closing it, and only a new epoll instance is rid of it.

#[cfg(target_os = "linux")]
fn main() -> std::io::Result<()> {
    use std::os::fd::AsFd;
    use std::os::unix::net::UnixStream;
    use std::time::Duration;

    use netty_loop::Builder;
    use netty_loop::engine::MioSelector;
    use rustix::event::epoll::{self, EventData, EventFlags};
    use rustix::time::{ClockId, clock_gettime};

    let cpu_time =
        || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default();
    let (always_writable, _peer) = UnixStream::pair()?;
    let faulty = Builder::new().selector(move || {
        let selector = MioSelector::new()?;
        epoll::add(
            selector.as_fd(),
            &always_writable,
            EventData::new_u64(7),
            EventFlags::OUT,
        )?;
        Ok(selector)
    });

    println!("rebuilding  early returns  rebuilds  CPU");
    for (rebuilding, threshold) in [("off", 0), ("on", 512)] {
        let event_loop = faulty.clone().rebuild_threshold(threshold).build()?;
        event_loop.execute(|_| {})?;
        for _ in 0..3 {
            let (before, interval) = (cpu_time(), Duration::from_millis(200));
            std::thread::sleep(interval);
            let cpu = 100.0 * (cpu_time() - before).div_duration_f64(interval);
            let metrics = event_loop.metrics();
            let (early_returns, rebuilds) = (metrics.early_returns, metrics.rebuilds);
            println!("{rebuilding:<10}  {early_returns:>13}  {rebuilds:>8}  {cpu:.1}%");
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("this example needs Linux's epoll");
}
