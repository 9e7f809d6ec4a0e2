//! The command lines.

mod messages;
mod variables;

use std::{collections::BTreeSet, ffi::OsString, path::Path};

use async_trait::async_trait;
use messages::Messages;
use semver::Version;

use super::{
    fold,
    options::{Backend, Options},
    programs::{TERRAFORM, TOFU},
};
use crate::{
    adapters::{
        Rc,
        driver::{Driver, Init, Plan},
    },
    core::{
        diff::{
            code,
            preview::{Folded, PreviewRequest, Purpose, Refresh},
            values::ValueRules,
        },
        failure::{Failure, Reason},
    },
    exec::{
        child::{Call, Ended},
        program::{Program, Requirement},
        session::{Session, captured_text},
    },
};

const PLAN_FILE: &str = "plan";
const SAVED_VARIABLES: &str = "saved.tfvars.json";
const WORKSPACE: &str = "TF_WORKSPACE";
const DATA_DIR: &str = "TF_DATA_DIR";
/// Variables with which two stacks' inits would differ.
const INIT_VARIABLES: [&str; 2] = ["TF_CLI_ARGS_init", "TF_ENCRYPTION"];

/// The driver of one stack. `unit` says that the stack is a Terragrunt unit.
pub fn for_stack(options: Options, needs: Vec<Requirement>, unit: Option<UnitSource>) -> Rc<dyn Driver> {
    Rc::new(Runner { options, needs, lacks_source: unit == Some(UnitSource::OwnDirectory) })
}

/// Where the code of a Terragrunt unit comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnitSource {
    OwnDirectory,
    /// The unit names a `source`, local or not.
    Elsewhere,
}

struct Runner {
    pub options: Options,
    pub needs: Vec<Requirement>,
    /// A Terragrunt unit that names no `source`.
    pub lacks_source: bool,
}

impl Runner {
    fn is_opentofu(&self) -> bool {
        self.needs[0].program.name == TOFU.name
    }

    /// The wrapper, or else the tool.
    fn outermost(&self) -> &'static Program {
        self.needs.get(1).unwrap_or(&self.needs[0]).program
    }

    /// Whether its init may give another result than that of a sibling, such as another backend.
    fn init_differs(&self, session: &Session<'_>) -> bool {
        let (options, env) = (&self.options, &session.stack.settings.env);
        // A unit can compute its backend, its source and its generated files from anything that it is given.
        let varies = match options.terragrunt {
            true => !env.is_empty() || options.workspace.is_some() || !options.var_files.is_empty(),
            false => INIT_VARIABLES.iter().any(|name| env.contains_key(*name)),
        };
        options.own_init || varies
    }

    fn has_own_init(&self, session: &Session<'_>) -> bool {
        self.init_differs(session) || session.stack.settings.env.contains_key(DATA_DIR)
    }

    /// Keeps what the stack's init leaves apart from what any other stack's does.
    fn set_apart(&self, session: &Session<'_>, call: &mut Call) -> Result<(), Failure> {
        let own = code::hash_text(&session.stack.id).to_string();
        if self.options.terragrunt {
            let cache = call.dir.join(call.env.get("TG_DOWNLOAD_DIR").unwrap_or(".terragrunt-cache".as_ref()));
            call.env.set("TG_DOWNLOAD_DIR", cache.join(&own));
            // It is relative because the unit's dependencies inherit it.
            call.env.set(DATA_DIR, Path::new(".terraform").join(own));
        } else {
            call.env.set(DATA_DIR, session.scratch()?.join(own));
        }
        Ok(())
    }

    fn call(&self, session: &Session<'_>, args: &[&str]) -> Result<Call, Failure> {
        let init = args.first() == Some(&"init");
        let tool = self.needs[0].program;
        let mut call = session.call(self.outermost());
        if self.options.terragrunt {
            call.args.extend(["run", "--non-interactive", "--no-color", "--tf-path"].map(OsString::from));
            call.args.push(session.call(tool).program.into());
            call.args.extend(
                ["--tf-forward-stdout", "--no-auto-init"].iter().filter(|_| !init).chain(&["--"]).map(OsString::from),
            );
        }
        call.args.extend(args.iter().map(OsString::from));
        if !session.has_env("TF_IN_AUTOMATION") {
            call.env.set("TF_IN_AUTOMATION", "1");
        }
        // A unit reads its dependencies' outputs at its init too, and those are in the workspace.
        if let Some(workspace) = self.options.workspace.as_ref().filter(|_| !init || self.options.terragrunt) {
            call.env.set(WORKSPACE, workspace);
        }
        if self.init_differs(session) {
            self.set_apart(session, &mut call)?;
        }
        Ok(call)
    }

    fn add_var_files(&self, session: &Session<'_>, call: &mut Call) {
        call.args.extend(self.options.var_files.iter().map(|file| flag("-var-file", &session.root().join(file))));
    }

    /// A plan makes a workspace that does not exist, but an init that is given one refuses it.
    async fn init_in_new_workspace(&self, session: &Session<'_>, init: &Call, workspace: &str) -> Result<(), Failure> {
        let create = self.call(session, &["workspace", "new", "-lock=false", workspace])?;
        for mut call in [init.clone(), create] {
            call.env.remove(WORKSPACE);
            if watch(session, &call).await?.0.code != Some(0) {
                let fix = format!("The workspace `{workspace}` could not be created. Create it with `workspace new`.");
                return Err(Failure::new(Reason::NoSuchStack, fix));
            }
        }
        // This fails if the unit's backend is another one without the variable.
        run(session, init).await
    }

    async fn plan(&self, session: &Session<'_>, request: PreviewRequest, file: &Path) -> Result<bool, Failure> {
        let refresh = format!("-refresh={}", request.refresh.is_on());
        let lock = if request.purpose == Purpose::Deploy { lock_timeout(session) } else { "-lock=false".to_owned() };
        let mut call =
            self.call(session, &["plan", "-input=false", "-no-color", &refresh, "-json", "-detailed-exitcode", &lock])?;
        call.args.push(flag("-out", file));
        self.add_var_files(session, &mut call);
        let (ended, messages) = watch(session, &call).await?;
        match ended.code {
            // A wrapper may turn 2 into 0, so the exit status alone does not show an empty plan.
            Some(0) => Ok(!messages.shows_nothing()),
            Some(2) if file.exists() => Ok(true),
            _ => Err(messages.failure()),
        }
    }

    async fn show(&self, session: &Session<'_>, file: &Path) -> Result<Vec<u8>, Failure> {
        let mut call = Call { capture: true, ..self.call(session, &["show", "-json", "-no-color"])? };
        if self.is_opentofu() {
            self.add_var_files(session, &mut call);
        }
        call.args.push(file.into());
        loop {
            let (ended, messages) = watch(session, &call).await?;
            if ended.code == Some(0) {
                return Ok(ended.stdout);
            }
            if !messages.rejected_flag || call.env.get("TF_CLI_ARGS").is_none() {
                return Err(messages.failure());
            }
            session.note("`show` rejects a flag in TF_CLI_ARGS, so it runs again without them.");
            call.env.remove("TF_CLI_ARGS");
        }
    }

    /// Writes a var file beside the plan with its values of `names`, and gives the flag for it.
    async fn saved_variables(&self, session: &Session<'_>, dir: &Path, names: &BTreeSet<String>) -> Option<OsString> {
        let plan = self.show(session, &dir.join(PLAN_FILE)).await.ok()?;
        let file = dir.join(SAVED_VARIABLES);
        std::fs::write(&file, variables::as_var_file(&captured_text(&plan).ok()?, names)?).ok()?;
        Some(flag("-var-file", &file))
    }
}

#[async_trait(?Send)]
impl Driver for Runner {
    fn needs(&self) -> &[Requirement] {
        &self.needs
    }

    fn step(&self, session: &Session<'_>) -> Init {
        let served = match self.has_own_init(session) {
            true => format!("for {}", session.stack.id),
            false => format!("in {}", session.stack.path),
        };
        // Before 1.0, Terragrunt generates the files of a unit without a source in the unit's own directory.
        let in_place = self.lacks_source && session.version(self.outermost()).is_none_or(|version| version.major < 1);
        Init {
            key: format!("{} init {served}", self.outermost().name),
            after_dependencies: self.options.terragrunt,
            exclusive: in_place && self.init_differs(session),
        }
    }

    async fn prepare(&self, session: &Session<'_>, peers: &[&str], alone: bool) -> Result<(), Failure> {
        let mut call = self.call(session, &["init", "-input=false", "-no-color"])?;
        let is_shared = |dir: &Path| dir.is_absolute() || dir.starts_with("..");
        if !self.has_own_init(session)
            && !peers.is_empty()
            && call.env.get(DATA_DIR).is_some_and(|dir| is_shared(Path::new(dir)))
        {
            let detail = "`TF_DATA_DIR` names one directory for several root modules, whose inits would overwrite each other. Unset it, or set `ownInit`.";
            return Err(Failure::new(Reason::Environment, detail));
        }
        call.args.extend(self.options.backend.iter().map(|item| match item {
            Backend::File(file) => flag("-backend-config", &session.root().join(file)),
            Backend::Pair(pair) => format!("-backend-config={pair}").into(),
        }));
        if alone && self.is_opentofu() {
            self.add_var_files(session, &mut call);
        }
        let (ended, messages) = watch(session, &call).await?;
        match self.options.workspace.as_ref().filter(|_| messages.no_workspace) {
            _ if ended.code == Some(0) => Ok(()),
            Some(workspace) => self.init_in_new_workspace(session, &call, workspace).await,
            None => Err(messages.failure()),
        }
    }

    async fn preview(
        &self,
        session: &Session<'_>,
        request: PreviewRequest,
        rules: &ValueRules,
    ) -> Result<(Folded, Plan), Failure> {
        let dir = session.private_dir()?;
        let file = dir.path().join(PLAN_FILE);
        let folded = match self.plan(session, request, &file).await? {
            true => fold::fold(&captured_text(&self.show(session, &file).await?)?, rules, request.refresh)?,
            false => Folded::default(),
        };
        Ok((folded, Plan { dir: Some(dir), refresh: request.refresh }))
    }

    async fn tool_diff(&self, session: &Session<'_>, refresh: Refresh) -> Result<(), Failure> {
        let mut call = self.call(
            session,
            &["plan", "-input=false", "-no-color", &format!("-refresh={}", refresh.is_on()), "-lock=false"],
        )?;
        self.add_var_files(session, &mut call);
        session.run(&call, &mut |_, line| session.note(line)).await.map(drop)
    }

    async fn deploy(&self, session: &Session<'_>, plan: &Plan) -> Result<(), Failure> {
        let dir = plan.dir.as_ref().ok_or_else(|| Failure::new(Reason::NoSavedPlan, "The preview kept no plan."))?;
        let mut call = self.call(session, &["apply", "-input=false", "-no-color", "-json", &lock_timeout(session)])?;
        // Terraform refused variables beside a saved plan until ephemeral ones needed them.
        if self.is_opentofu() || session.version(&TERRAFORM).is_none_or(|version| *version >= Version::new(1, 10, 0)) {
            self.add_var_files(session, &mut call);
        }
        call.args.push(dir.path().join(PLAN_FILE).into());
        let (mut ended, mut messages) = watch(session, &call).await?;
        if !messages.mismatched.is_empty()
            && let Some(saved) = self.saved_variables(session, dir.path(), &messages.mismatched).await
        {
            session.note("Nothing was applied, so `apply` runs again with the values that the plan holds.");
            call.args.insert(call.args.len() - 1, saved);
            (ended, messages) = watch(session, &call).await?;
        }
        match ended.code {
            Some(0) if self.options.terragrunt && !messages.applied => {
                let detail = "Terragrunt reported success, but the apply was skipped or failed. Look for an `exclude` block, or `ignore` in an `errors` block.";
                Err(Failure::new(Reason::ToolError, detail))
            }
            Some(0) => Ok(()),
            _ => Err(messages.failure()),
        }
    }
}

/// Runs a command, and gives how it ended and what it said.
async fn watch<'s>(session: &'s Session<'s>, call: &Call) -> Result<(Ended, Messages<'s>), Failure> {
    let mut messages = Messages::new(session);
    let ended = session.run(call, &mut |stream, line| messages.line(stream, line)).await?;
    Ok((ended, messages))
}

async fn run(session: &Session<'_>, call: &Call) -> Result<(), Failure> {
    let (ended, messages) = watch(session, call).await?;
    if ended.code == Some(0) { Ok(()) } else { Err(messages.failure()) }
}

fn flag(name: &str, value: &Path) -> OsString {
    let mut flag = OsString::from(format!("{name}="));
    flag.push(value);
    flag
}

fn lock_timeout(session: &Session<'_>) -> String {
    format!("-lock-timeout={}s", session.options().lock_timeout.as_secs())
}
