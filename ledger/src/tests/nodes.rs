//! Several nodes on one Postgres.

use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::*;

#[tokio::test]
async fn positions_are_gapless_whichever_node_appends() {
    let store = Store::postgres().await;
    let nodes = join_all([store.open(), store.open(), store.open()]).await;
    let shared = connect(&nodes[0], "shared").await.id;

    join_all((0..60).map(async |writer| {
        let ledger = &nodes[writer % nodes.len()];
        connect(ledger, &writer.to_string()).await;
        while authorize(ledger, &ledger.reread(shared).await.unwrap(), "token").await.is_none() {}
    }))
    .await;

    let positions: Vec<_> = all_events(&nodes[0]).await.iter().map(|event| event.position.0).collect();
    assert_eq!(positions, (1..=121).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_read_after_catching_up_sees_another_nodes_commit() {
    let store = Store::postgres().await;
    let (writer, reader) = (store.open().await, store.open().await);
    let mut record = connect(&writer, "mail").await;

    for round in 0..50 {
        record = authorize(&writer, &record, &round.to_string()).await.unwrap();
        reader.catch_up().await.unwrap();
        assert_eq!(reader.reread::<Connection>(record.id).await.unwrap().version, record.version);
    }
}

#[tokio::test]
async fn a_waiter_hears_of_another_nodes_commit() {
    let store = Store::postgres().await;
    let (writer, reader) = (store.open().await, store.open().await);
    let seen = reader.reread::<Connection>(connect(&writer, "mail").await.id).await.unwrap();

    let (heard, _) = tokio::join!(reader.next_version(&seen), authorize(&writer, &seen, "newer"));

    assert_eq!(tokens(&heard.unwrap()), ["newer"]);
}

#[tokio::test]
async fn a_commit_whose_answer_is_lost_is_recognised_and_not_doubled() {
    let mut store = Store::postgres().await;
    let lose_next_answer = lossy_proxy(&mut store).await;
    let ledger = store.open().await;
    let first = connect(&ledger, "mail").await;

    lose_next_answer.store(true, Ordering::SeqCst);
    let second = authorize(&ledger, &first, "second").await;

    assert!(!lose_next_answer.load(Ordering::SeqCst), "no answer was lost");
    assert_eq!(second.unwrap().version, Version(2));
    assert_eq!(all_events(&ledger).await.len(), 2);
}

/// Puts a proxy before the store. Once told to, it cuts the link on which the next `CALL` is answered.
async fn lossy_proxy(store: &mut Store) -> Arc<AtomicBool> {
    let Location::Postgres(url) = &store.location else { unreachable!() };
    let server = url.expose().split(['@', '/']).find(|part| part.starts_with("127.")).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    store.location =
        Location::Postgres(url.expose().replace(&server, &listener.local_addr().unwrap().to_string()).into());

    let is_armed = Arc::new(AtomicBool::new(false));
    let relay = async |client: TcpStream, server: TcpStream, is_armed: Arc<AtomicBool>| {
        let ((mut requests, mut to_client), (mut answers, mut to_server)) =
            (client.into_split(), server.into_split());
        tokio::spawn(async move { tokio::io::copy(&mut requests, &mut to_server).await });
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = answers.read(&mut buffer).await {
            let is_call = buffer[..length].windows(5).any(|bytes| bytes == b"CALL\0");
            if (is_call && is_armed.swap(false, Ordering::SeqCst))
                || to_client.write_all(&buffer[..length]).await.is_err()
            {
                return;
            }
        }
    };
    let trigger = is_armed.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(relay(client, TcpStream::connect(&server).await.unwrap(), is_armed.clone()));
        }
    });
    trigger
}
