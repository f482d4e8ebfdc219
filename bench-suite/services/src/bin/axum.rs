//! An axum service that greets.

use axum::Router;
use axum::routing::get;

fn main() -> services::Outcome {
    services::run(|listener| async {
        let app = Router::new().route("/", get(|| async { "Hello, world!" }));
        Ok(axum::serve(listener, app).await?)
    })
}
