//! Two clients of a real PostgreSQL, on loopback, which `pg_virtualenv` starts.

use futures_util::future::try_join_all;
use sqlx::postgres::PgPoolOptions;
use tokio_postgres::NoTls;

use crate::harness::{Witness, large_text};

on_both_flavours!(tokio_postgres_pipelines, sqlx_shares_a_pool);

fn url() -> String {
    let [user, password, port] = ["PGUSER", "PGPASSWORD", "PGPORT"]
        .map(|name| std::env::var(name).expect("run under pg_virtualenv"));
    format!("postgres://{user}:{password}@127.0.0.1:{port}/postgres")
}

async fn tokio_postgres_pipelines(witness: Witness) {
    let (client, connection) = tokio_postgres::connect(&url(), NoTls).await.unwrap();
    let connection = tokio::spawn(connection);
    let echo = async |text: String| {
        let row = client.query_one("SELECT $1::text", &[&text]).await?;
        Ok::<String, tokio_postgres::Error>(row.get(0))
    };
    let texts = ["short".into(), large_text(), String::new()];
    assert!(try_join_all(texts.clone().map(echo)).await.unwrap() == texts);
    witness.sees_sockets();
    drop(client);
    connection.await.unwrap().unwrap();
}

async fn sqlx_shares_a_pool(witness: Witness) {
    let pool = PgPoolOptions::new()
        .max_connections(3)
        .connect(&url())
        .await
        .unwrap();
    let tasks = (0..20).map(|number: i32| {
        let (pool, witness) = (pool.clone(), witness.clone());
        tokio::spawn(async move {
            let mut transaction = pool.begin().await.unwrap();
            let query = sqlx::query_scalar::<_, i32>("SELECT $1 + 1").bind(number);
            let next = query.fetch_one(&mut *transaction).await.unwrap();
            witness.sees_sockets();
            transaction.commit().await.unwrap();
            next
        })
    });
    assert_eq!(try_join_all(tasks).await.unwrap(), Vec::from_iter(1..=20));
    pool.close().await;
}
