//! actix-web, whose workers each build a runtime of their own and run a `LocalSet` on it.

use actix_web::{App, HttpServer, web};

use crate::harness::{self, Witness};

on_both_flavours!(serves_and_stops);

async fn serves_and_stops(witness: Witness) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let app = move || {
        let witness = witness.clone();
        let handler = move || {
            let witness = witness.clone();
            async move {
                let answer = actix_web::rt::spawn(web::block(harness::large_text)).await;
                witness.sees_sockets();
                answer.unwrap().unwrap()
            }
        };
        App::new().route("/", web::get().to(handler))
    };
    let server = HttpServer::new(app)
        .workers(2)
        .listen(listener)
        .unwrap()
        .run();
    let handle = server.handle();
    let server = tokio::spawn(server);
    for _ in 0..2 {
        let body = harness::get(address).await.text().await.unwrap();
        assert!(body == harness::large_text());
    }
    handle.stop(true).await;
    server.await.unwrap().unwrap();
}

#[test]
fn under_its_own_system() {
    actix_web::rt::System::new().block_on(harness::run(serves_and_stops));
}
