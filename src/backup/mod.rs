//! Copies of a whole install: to a tar file and back, and to PostgreSQL and a bucket.

mod format;
mod pack;
mod relocate;
mod restore;
mod take;

pub use self::{
    format::{Manifest, verify},
    relocate::relocate,
    restore::restore,
    take::take,
};
