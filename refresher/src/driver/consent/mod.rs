//! The consent flow, from making a link to storing the grant that its user gives.

mod grants;
mod links;
mod redeem;
