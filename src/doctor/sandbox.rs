//! podman runs, each pinned image is there and works, and containers get the limits asked for.

use std::{collections::BTreeMap, num::NonZero, thread::available_parallelism};

use super::{Check, Finding, Patient, tools};
use crate::{
    config::{ImageSlot, RuntimeOverride},
    sandbox::{DELEGATION_REMEDY, Image, SandboxError},
};

pub(super) const BUILD_IMAGE: &str =
    "build the image with `images/build` or load it as the daemon's user, or correct the pin";

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let generation = patient.live.now();
    let default = generation.tree.settings.runtime.image.clone();
    let mut checks = vec![
        Check::new("podman", podman(patient)),
        Check::new("limits", async move {
            match usable(patient, &ImageSlot::Default, &default).await {
                Ok(_) => limits(patient).await,
                Err(skipped) => skipped,
            }
        }),
    ];
    let pins = generation.tree.image_pins().into_iter();
    let slots: BTreeMap<String, _> = pins.map(|(slot, pin)| (pin.into(), slot)).collect();
    for (pin, slot) in slots {
        checks.push(Check::new(
            format!("image/{pin}"),
            image(patient, pin.clone()),
        ));
        checks.push(Check::new(format!("tools/{pin}"), async move {
            match usable(patient, &slot, &pin).await {
                Ok(image) => tools::try_all(&patient.sandbox, &slot, &image).await,
                Err(skipped) => skipped,
            }
        }));
    }
    checks
}

async fn podman(patient: &Patient) -> Finding {
    match patient.sandbox.podman_version().await {
        Ok(version) => Finding::ok(format!("version {version}")),
        Err(error) => Finding::failed(
            error,
            "install podman 4.3 or later, and make `podman info` work as the daemon's user",
        ),
    }
}

async fn image(patient: &Patient, pin: String) -> Finding {
    let image = match patient.sandbox.resolve(&pin).await {
        Ok(image) => image,
        Err(error @ SandboxError::Podman(_)) => return Finding::skipped(error),
        Err(error) => return Finding::failed(error, BUILD_IMAGE),
    };
    match patient.sandbox.prove(&image).await {
        Ok(()) => Finding::ok(format!(
            "{:.12} starts, and its label declares {} tools",
            image.id,
            image.tools.len()
        )),
        Err(SandboxError::MissingController(error)) => Finding::failed(error, DELEGATION_REMEDY),
        Err(error @ SandboxError::Podman(_)) => Finding::failed(
            error,
            "make `podman run` work as the daemon's user; see docs/sandbox.md",
        ),
        Err(error) => Finding::failed(error, BUILD_IMAGE),
    }
}

/// The pin's image, made ready for a check that runs in it.
async fn usable(patient: &Patient, slot: &ImageSlot, pin: &str) -> Result<Image, Finding> {
    let image = (patient.sandbox.resolve(pin).await).map_err(Finding::skipped)?;
    // In the daemon, only the reconciler says which image a slot runs.
    if patient.status.is_none() {
        patient.sandbox.set_image(slot.clone(), Ok(image.clone()));
    }
    Ok(image)
}

async fn limits(patient: &Patient) -> Finding {
    let (generation, none) = (patient.live.now(), RuntimeOverride::default());
    let runtime = &generation.tree.settings.runtime;
    let asked = runtime.shell_bounds(&none, &none).container;
    let seen = patient.sandbox.observed_limits(&ImageSlot::Default, asked);
    let seen = match seen.await {
        Ok(seen) => seen,
        Err(error) => return Finding::skipped(error),
    };
    let cpus = (asked.cpus).min(available_parallelism().map_or(1, NonZero::get) as f64);
    let held = [
        ("memory", seen.memory.is_some_and(|it| it <= asked.memory.0)),
        ("CPUs", seen.cpus.is_some_and(|it| it <= cpus + 0.001)),
        (
            "processes",
            seen.pids.is_some_and(|it| it <= asked.pids.into()),
        ),
    ];
    let ignored = held.iter().filter(|(_, holds)| !holds);
    let ignored: Vec<&str> = ignored.map(|(name, _)| *name).collect();
    if ignored.is_empty() {
        return Finding::ok(format!(
            "a container sees its limits: memory {}, CPUs {cpus}, processes {}",
            asked.memory, asked.pids
        ));
    }
    Finding::failed(
        format!("podman ignores the limits on {}", ignored.join(", ")),
        format!("use cgroup v2, {DELEGATION_REMEDY}"),
    )
}
