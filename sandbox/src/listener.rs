//! A loopback port that can refuse connections for a while, and reset one in place of answering.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

const BACKLOG: u32 = 4096;
const REBIND_TRIES: u32 = 500;
const REBIND_PAUSE: Duration = Duration::from_millis(10);

/// Marks a response that is never written: its socket is reset instead.
#[derive(Clone, Copy)]
pub(crate) struct Reset;

pub(crate) struct Listener {
    pub address: SocketAddr,
    router: Router,
    port: Mutex<Port>,
}

struct Port {
    accepting: JoinSet<()>,
    /// Bound but not listening: it refuses connections, and keeps the port from being given away.
    reserved: Option<TcpSocket>,
}

impl Listener {
    pub async fn start(router: Router) -> io::Result<Self> {
        let socket = bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let address = socket.local_addr()?;
        let port = Mutex::new(Port { accepting: JoinSet::new(), reserved: Some(socket) });
        let listener = Self { address, router, port };
        listener.resume().await?;
        Ok(listener)
    }

    pub async fn stop(&self) -> io::Result<()> {
        let mut port = self.port.lock().await;
        port.accepting.shutdown().await;
        port.reserved = Some(rebind(self.address).await?);
        Ok(())
    }

    pub async fn resume(&self) -> io::Result<()> {
        let mut port = self.port.lock().await;
        if let Some(socket) = port.reserved.take() {
            port.accepting.spawn(accept(socket.listen(BACKLOG)?, self.router.clone()));
        }
        Ok(())
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    Ok(socket)
}

/// A child that another thread is spawning keeps the closed listener open until it executes its program.
async fn rebind(address: SocketAddr) -> io::Result<TcpSocket> {
    for _ in 1..REBIND_TRIES {
        match bind(address) {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => tokio::time::sleep(REBIND_PAUSE).await,
            bound => return bound,
        }
    }
    bind(address)
}

/// Owns its connections, so that ending this task closes them too.
async fn accept(listener: TcpListener, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => if let Ok((stream, _)) = accepted {
                connections.spawn(serve(stream, router.clone()));
            },
            Some(_) = connections.join_next() => {}
        }
    }
}

async fn serve(mut stream: TcpStream, router: Router) {
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| {
        let response = router.call(request);
        async move {
            let Ok(response) = response.await;
            match response.extensions().get() {
                Some(Reset) => Err(io::Error::from(io::ErrorKind::ConnectionReset)),
                None => Ok(response),
            }
        }
    });
    // Half-closing lets a request run to its end after the client has left, as at a real provider.
    let served = http1::Builder::new().half_close(true).serve_connection(TokioIo::new(&mut stream), service);
    if served.await.is_err() {
        // If this fails the close is an orderly one, and the reply is lost all the same.
        let _ = stream.set_zero_linger();
    }
}
