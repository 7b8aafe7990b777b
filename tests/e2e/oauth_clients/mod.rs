//! oauth_clients.
