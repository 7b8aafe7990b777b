//! Running it in production: behind a pooler, with TLS, under overload, and finding out what is wrong.

mod doctor;
mod logs;
mod openapi;
mod overload;
mod pgbouncer;
mod tls;
