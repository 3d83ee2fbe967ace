//! What the oracle checks share.
