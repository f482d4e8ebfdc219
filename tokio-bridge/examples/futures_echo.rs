//! An echo over loopback that uses only the futures crate's traits: `Spawn`, `AsyncRead`, `AsyncWrite`.

use std::error::Error;

use futures::io::{AsyncReadExt, AsyncWriteExt};
use futures::task::SpawnExt;
use tokio_bridge::net::{TcpListener, TcpStream};
use tokio_bridge::runtime::Runtime;

async fn echo_once(listener: TcpListener) -> std::io::Result<u64> {
    let (reader, mut writer) = listener.accept().await?.0.into_split();
    futures::io::copy(reader, &mut writer).await
}

fn main() -> Result<(), Box<dyn Error>> {
    let runtime = Runtime::new()?;
    runtime.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let mut client = TcpStream::connect(listener.local_addr()?).await?;
        let server = runtime.spawn_with_handle(echo_once(listener))?;

        client.write_all(b"futures on the loop").await?;
        client.close().await?;
        let mut reply = String::new();
        client.read_to_string(&mut reply).await?;
        println!("{reply:?}: {} bytes echoed", server.await?);
        Ok(())
    })
}
