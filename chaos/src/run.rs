//! One run: a new cluster, all clients at once, and one fault after another.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use fastrand::Rng;
use futures::future::{join_all, try_join_all};
use tokio::time::{Instant, sleep};

use crate::catalog::{Fault, System, Workload};
use crate::checkers;
use crate::clients::{PATIENCE, patiently};
use crate::cluster::{self, Cluster, FOUNDERS};
use crate::faults::{self, Means};
use crate::history::{History, Injection, Recorder, Run, seconds};
use crate::report;
use crate::verdict::{Status, Verdict};
use crate::workloads::{self, Actor, CLIENTS, Scene, Script};

/// Undisturbed time before, between and after faults, so that each has acknowledged work to lose.
const CALM: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Plan {
    pub system: System,
    pub program: PathBuf,
    pub workloads: Vec<Workload>,
    pub faults: Vec<Fault>,
    /// The run goes on past it until each fault has struck once.
    pub duration: Duration,
    pub pause: Duration,
    pub seed: u64,
}

/// Makes a run in an empty folder, and leaves its history and report there. The nodes' data stays unless it passed.
pub async fn run(plan: &Plan, means: &Means, folder: &Path) -> Result<(History, Verdict)> {
    let skipped: Vec<_> = plan.faults.iter().filter_map(|it| Some((*it, it.obstacle(means)?))).collect();
    let faults: Vec<_> = plan.faults.iter().copied().filter(|it| it.obstacle(means).is_none()).collect();
    let workloads = if faults.is_empty() { Vec::new() } else { plan.workloads.clone() };
    let (system, seed) = (plan.system, plan.seed);
    let mut run = Run { system, seed, workloads, faults, skipped, injections: Vec::new(), incidents: Vec::new() };
    let (mut operations, mut data) = (Vec::new(), Vec::new());
    if !run.faults.is_empty() {
        let cluster = Cluster::new(cluster::Options {
            system,
            program: plan.program.clone(),
            folder: folder.canonicalize()?,
            has_own_disks: run.faults.iter().any(|it| it.needs_own_disks()),
            has_movable_clocks: run.faults.contains(&Fault::ClockJump),
        })?;
        let recorder = exercise(plan, &cluster, &mut run).await;
        run.incidents.extend(cluster.panics());
        data = cluster.shut_down().await?;
        operations = recorder.with_context(|| format!("the nodes' logs are in {}", folder.display()))?.finish();
    }
    let history = History { run, operations };
    history.save(&folder.join("history.jsonl"))?;
    let verdict = Verdict::of(&history);
    report::write_run(&history, &verdict, &folder.join("report.html"))?;
    if verdict.status() != Status::Failed {
        data.iter()
            .try_for_each(|path| if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) })?;
    }
    Ok((history, verdict))
}

async fn exercise(plan: &Plan, cluster: &Cluster, run: &mut Run) -> Result<Recorder> {
    cluster.start(&Vec::from_iter(0..FOUNDERS)).await?;
    cluster.await_service().await.context("the cluster did not start")?;
    let (recorder, mut random) = (Recorder::start(), Rng::with_seed(plan.seed));
    let scene = |&workload| {
        let (nodes, pause) = (std::array::from_fn(|node| cluster.ports(node)), plan.pause);
        let scene =
            Scene { workload, nodes, recorder: &recorder, pause, is_over: Cell::new(false), last_id: Cell::new(0) };
        (scene, workloads::script(workload))
    };
    let scenes: Vec<_> = plan.workloads.iter().map(scene).collect();
    try_join_all(scenes.iter().map(|(scene, script)| set_up(scene, &**script))).await?;

    let schedule = random.fork();
    let clients = scenes.iter().flat_map(|it| (0..CLIENTS).map(move |client| (it, client)));
    let clients = clients.map(|((scene, script), client)| act(Actor::new(scene, client, random.fork()), &**script));
    let torment = async {
        let result = torment(cluster, plan.duration, run, &recorder, schedule).await;
        scenes.iter().for_each(|(scene, _)| scene.is_over.set(true));
        result
    };
    let (result, _) = tokio::join!(torment, join_all(clients));

    // A cluster that did not come back has no final state to read.
    let results = match result {
        Ok(()) => join_all(scenes.iter().map(|(scene, script)| finish(scene, &**script))).await,
        Err(error) => vec![Err(error)],
    };
    run.incidents.extend(results.iter().filter_map(|it| Some(format!("{:#}", it.as_ref().err()?))));
    drop(scenes);
    Ok(recorder)
}

async fn set_up(scene: &Scene<'_>, script: &dyn Script) -> Result<()> {
    let mut actor = Actor::new(scene, CLIENTS, Rng::with_seed(0));
    patiently(async || script.set_up(&mut actor).await)
        .await
        .with_context(|| format!("cannot set up {}", scene.workload))
}

async fn act(mut actor: Actor<'_>, script: &dyn Script) {
    while !actor.is_over() {
        let _recorded = script.act(&mut actor).await;
        actor.pause().await;
    }
}

async fn finish(scene: &Scene<'_>, script: &dyn Script) -> Result<()> {
    let mut actor = Actor::new(scene, CLIENTS, Rng::with_seed(0));
    let finished = patiently(async || script.finish(&mut actor).await).await;
    finished.with_context(|| format!("{} could not finish in {} s", scene.workload, PATIENCE.as_secs()))
}

/// Goes through the faults in shuffled rounds. It ends early only if the cluster does not serve again.
async fn torment(
    cluster: &Cluster,
    duration: Duration,
    run: &mut Run,
    clock: &Recorder,
    mut random: Rng,
) -> Result<()> {
    let (end, mut round) = (Instant::now() + duration, Vec::new());
    sleep(CALM).await;
    while Instant::now() < end || run.injections.len() < run.faults.len() {
        if round.is_empty() {
            round.clone_from(&run.faults);
            random.shuffle(&mut round);
        }
        let (fault, start) = (round.pop().context("there is no fault")?, clock.now());
        let effect = faults::inflict(fault, cluster, random.fork()).await.with_context(|| format!("during {fault}"))?;
        let healed = clock.now();
        let service = cluster.await_service().await;
        let (recovered, took_effect, description) =
            (service.is_ok().then(|| clock.now()), effect.is_real, effect.description);
        eprintln!("{:6.1} s  {fault}: {description}{}", seconds(start), if took_effect { "" } else { " (no effect)" });
        run.injections.push(Injection { fault, start, healed, recovered, took_effect, description });
        service.with_context(|| format!("the cluster did not serve again after {fault}"))?;
        sleep(CALM).await;
    }
    // On a busy machine the calm may be too short for some workload. One that never resumes fails by its checker.
    let healed = run.last_healed();
    let has_resumed = |workload: &Workload| {
        clock.inspect(|all| checkers::has_resumed(all.iter().filter(|it| it.workload == *workload), healed))
    };
    let _judged_later = patiently(async || run.workloads.iter().all(has_resumed).then_some(()).context("stuck")).await;
    cluster.await_service().await.context("the cluster stopped serving after the last fault")
}
