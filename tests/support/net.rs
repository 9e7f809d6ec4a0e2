//! A TLS front with a private CA, and a proxy. Both listen on loopback and lead only to a port on loopback.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    runtime::Runtime,
};

pub struct Front {
    pub address: SocketAddr,
    pub ca_pem: String,
    _runtime: Runtime,
}

pub struct Proxy {
    pub address: SocketAddr,
    /// The first line of each request.
    pub seen: Arc<Mutex<Vec<String>>>,
    _runtime: Runtime,
}

fn listen<F: Future<Output = ()> + Send + 'static>(
    serve: impl Fn(TcpStream) -> F + Send + 'static,
) -> (SocketAddr, Runtime) {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream));
        }
    });
    (address, runtime)
}

impl Front {
    /// `url` is that of a plain HTTP server on loopback.
    pub fn before(url: &str) -> Self {
        let target: SocketAddr = url.trim_start_matches("http://").parse().unwrap();
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "A private CA");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        let key = rustls::pki_types::PrivateKeyDer::Pkcs8(key.serialize_der().into());
        #[allow(deprecated, reason = "it is the provider that the binary has")]
        let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key)
            .unwrap();
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
        let (address, _runtime) = listen(move |stream| {
            let handshake = acceptor.accept(stream);
            async move {
                if let Ok(mut secured) = handshake.await {
                    let _ = copy_bidirectional(&mut secured, &mut TcpStream::connect(target).await.unwrap()).await;
                }
            }
        });
        Self { address, ca_pem: authority.pem(), _runtime }
    }
}

impl Proxy {
    /// Answers every `CONNECT` with a tunnel to `target`.
    pub fn to(target: SocketAddr) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let shared = seen.clone();
        let (address, _runtime) = listen(move |mut stream| {
            let seen = shared.clone();
            async move {
                let mut head = Vec::new();
                while !head.ends_with(b"\r\n\r\n") {
                    let Ok(byte) = stream.read_u8().await else { return };
                    head.push(byte);
                }
                seen.lock().unwrap().push(String::from_utf8_lossy(&head).lines().next().unwrap().to_owned());
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
                let _ = copy_bidirectional(&mut stream, &mut TcpStream::connect(target).await.unwrap()).await;
            }
        });
        Self { address, seen, _runtime }
    }
}
