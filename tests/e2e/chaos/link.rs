use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};
use url::Url;

/// One node's way to Postgres. Cutting it closes its connections at whatever byte they have reached.
pub struct Link {
    pub url: String,
    is_cut: watch::Sender<bool>,
}

impl Link {
    pub async fn to(database_url: &str) -> Self {
        let mut url = Url::parse(database_url).unwrap();
        let (server, listener) =
            (("127.0.0.1", url.port().unwrap()), TcpListener::bind("127.0.0.1:0").await.unwrap());
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let (is_cut, cuts) = watch::channel(false);
        tokio::spawn(async move {
            while let Ok((mut node, _)) = listener.accept().await {
                let mut cuts = cuts.clone();
                let relay = async move {
                    let mut database = TcpStream::connect(server).await?;
                    node.set_nodelay(true).and(database.set_nodelay(true))?;
                    copy_bidirectional(&mut node, &mut database).await
                };
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = cuts.wait_for(|is_cut| *is_cut) => {}
                        _ = relay => {}
                    }
                });
            }
        });
        Self { url: url.into(), is_cut }
    }

    pub fn set_cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}
