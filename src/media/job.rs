//! One piece of work on one file, in one container.

use crate::{
    config::{Feature, ImageSlot, Settings},
    cpu::offload_work,
    sandbox::{
        Input, Job, JobRequest, Sandbox, SandboxError, excerpt,
        wire::{Failure, Remarks, Reply, Request, Work},
    },
    syntax::Size,
};

/// A description and its frames.
const MOST_OUTPUTS: usize = 8;

/// The sandbox, with the image and the settings that one file is worked on under.
pub struct Workshop<'a> {
    pub sandbox: &'a Sandbox,
    /// The project whose share of the queue the jobs use. Empty for the daemon's own jobs.
    pub project: &'a str,
    pub slot: ImageSlot,
    pub settings: &'a Settings,
}

pub(super) struct Product {
    /// The first output.
    pub bytes: Vec<u8>,
    pub frames: Vec<Vec<u8>>,
    pub remarks: Remarks,
}

impl Product {
    /// Without NUL, which PostgreSQL cannot store.
    pub fn text(&self) -> String {
        offload_work(self.bytes.len(), || {
            String::from_utf8_lossy(&self.bytes).replace('\0', "")
        })
    }
}

impl Workshop<'_> {
    /// What can be refused before the file is read.
    pub(super) async fn check(
        &self,
        feature: Feature,
        more_tools: &[&'static str],
        size: u64,
    ) -> Result<(), Failure> {
        if size == 0 {
            return Err(lasting("it is empty"));
        }
        self.sandbox.check_input(feature, size)?;
        let available = (self.sandbox).check_available(feature, &self.slot, more_tools);
        Ok(available.await?)
    }

    pub(super) async fn run(
        &self,
        feature: Feature,
        input: &Input,
        work: Work,
    ) -> Result<Product, Failure> {
        let request = JobRequest {
            project: self.project,
            feature,
            slot: &self.slot,
            is_short: is_short(&work, input.size),
        };
        let run = |job| run_media_job(job, input, work.clone());
        self.sandbox.run_job(request, run).await?
    }
}

/// Whether `work` on an input of `input_size` is expected to take a few seconds at most.
fn is_short(work: &Work, input_size: Size) -> bool {
    match work {
        Work::PlainText | Work::PdfText => input_size <= Size::mib(8),
        Work::Markup { .. } | Work::Preview => input_size <= Size::mib(1),
        Work::ImageOcr { .. }
        | Work::PdfOcr { .. }
        | Work::Video
        | Work::Transcribe { .. }
        | Work::Speak => false,
    }
}

async fn run_media_job(mut job: Job, input: &Input, work: Work) -> Result<Product, Failure> {
    job.hand_over(input)?;
    job.send(&Request::Media { work }, &[]).await?;
    let mut outputs = Vec::new();
    loop {
        match job.receive().await? {
            (Reply::Output { .. }, output) if outputs.len() < MOST_OUTPUTS => {
                outputs.push(output);
            }
            (Reply::Finished(remarks), _) if !outputs.is_empty() => {
                return Ok(Product {
                    bytes: outputs.remove(0),
                    frames: outputs,
                    remarks,
                });
            }
            (Reply::Refused(failure), _) => {
                let message = excerpt(&failure.message);
                return Err(Failure { message, ..failure });
            }
            _ => return Err(SandboxError::unexpected_reply().into()),
        }
    }
}

pub(super) fn lasting(message: &str) -> Failure {
    Failure {
        message: message.into(),
        is_lasting: true,
    }
}

impl From<SandboxError> for Failure {
    fn from(error: SandboxError) -> Self {
        use SandboxError::{InputTooLarge, OutOfMemory, OutputTooLarge, TimedOut};
        Self {
            message: error.to_string(),
            is_lasting: matches!(
                error,
                InputTooLarge { .. } | OutputTooLarge(_) | TimedOut(_) | OutOfMemory(_)
            ),
        }
    }
}
