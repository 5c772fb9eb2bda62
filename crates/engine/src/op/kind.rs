//! The four kinds of op.

use std::path::PathBuf;

use super::directory::DirectoryWriter;
use super::paid::PaidOp;
use super::row::{Capture, ExternalOp, GatherOp, Publisher, RemoteOp, RowOp};
use super::source::Source;
use super::table_op::TableOp;

pub type OpKind = oraclebuild_lang::OpKind<Op>;
pub type Pipeline = oraclebuild_lang::Pipeline<Op>;
pub type Node = oraclebuild_lang::Node<Op>;

pub enum Op {
    /// Brings in new rows from outside.
    Source(Box<dyn Source>),
    /// Answers each row from that row alone.
    Row(Box<dyn RowOp>),
    /// Turns a row's descendants into one row.
    Gather(Box<dyn GatherOp>),
    /// Answers rows that depend on each other.
    Table(Box<dyn TableOp>),
}

impl Op {
    fn row(&self) -> Option<&dyn RowOp> {
        if let Self::Row(op) = self { Some(&**op) } else { None }
    }

    pub fn paid(&self) -> Option<&dyn PaidOp> {
        self.row()?.paid()
    }

    pub(crate) fn likely_children(&self) -> usize {
        self.row().map_or(1, |it| it.likely_children())
    }

    pub(crate) fn external(&self) -> Option<&dyn ExternalOp> {
        self.row()?.external()
    }

    pub(crate) fn remote(&self) -> Option<&dyn RemoteOp> {
        self.row()?.remote()
    }

    pub(crate) fn publisher(&self) -> Option<&dyn Publisher> {
        self.row()?.publisher()
    }

    pub(crate) fn directory_writer(&self) -> Option<&dyn DirectoryWriter> {
        if let Self::Table(op) = self { op.directory_writer() } else { None }
    }

    /// The files, or the directory, that the op writes within the output folder.
    pub(crate) fn outputs(&self) -> Vec<PathBuf> {
        let files = self.publisher().into_iter().flat_map(|it| it.files());
        files.chain(self.directory_writer().map(|it| it.folder().into())).collect()
    }

    pub(crate) fn capture(&self) -> Capture {
        match self {
            Self::Source(op) if op.can_read_again() => Capture::Rereadable,
            Self::Source(_) => Capture::Fixed,
            Self::Table(op) => op.capture(),
            _ => self.external().map_or(Capture::Derived, |it| it.capture()),
        }
    }

    pub(crate) fn is_check(&self) -> bool {
        matches!(self, Self::Table(op) if op.is_check())
    }

    pub(crate) fn runs_program(&self) -> bool {
        matches!(self.capture(), Capture::Program | Capture::Sandboxed)
    }
}
