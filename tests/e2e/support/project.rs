//! A dbt project in a real git repository, with a database of its own.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Call, Database, Engine, PASSWORD, Run, Server, succeed};

/// Paths and their text.
pub type Files<'a> = &'a [(&'a str, &'a str)];

const DEFAULTS: Files = &[
    ("dbt_project.yml", "name: shop\nprofile: shop\n"),
    (".gitignore", "target/\nlogs/\nprofiles.yml\n.user.yml\n"),
];

/// Scratch tables are unlogged, and scratch views read through functions. Production's are neither.
const AS_DBT_BUILDS: &str = "do $$ declare found record; begin
    for found in select oid::regclass as name from pg_class
        where relkind = 'r' and relpersistence = 'u' and relnamespace::regnamespace::text ~ '^analytics' order by oid
    loop
        execute format('alter table %s set logged', found.name);
    end loop;
    for found in select c.oid::regclass as name, p.oid::regprocedure as function, prosrc,
            (select string_agg(quote_ident(attname), ', ' order by attnum) from pg_attribute where attrelid = c.oid) as columns
        from pg_class c join pg_proc p on proname = 'rowcall_view_' || c.oid
        where relkind = 'v' and relnamespace::regnamespace::text ~ '^analytics'
    loop
        execute format('create or replace view %s as select %s from (%s) as query', found.name, found.columns, found.prosrc);
        execute format('drop function %s', found.function);
    end loop;
end $$";

pub struct Project {
    /// Holds the repository, a home folder, and whatever else a test keeps outside the checkout.
    sandbox: TempDir,
    database: Option<Database>,
    engine: Engine,
}

impl Project {
    /// The project `shop` with these files committed on `main`, an empty database, and an untracked profile whose
    /// targets are `ci` (the default, schema `ci`) and `prod` (schema `analytics`).
    pub fn new(files: Files) -> Self {
        Self::on(Server::shared().database(), files)
    }

    /// The same on a database of the caller's choice.
    pub fn on(database: Database, files: Files) -> Self {
        let mut project = Self::without_database(files);
        project.database = Some(database);
        project.write_profile("");
        project
    }

    /// The same with no database and no profile.
    pub fn without_database(files: Files) -> Self {
        let project = Self::empty_folder();
        project.git("init --quiet --initial-branch main");
        project.write(DEFAULTS).commit(files);
        project
    }

    /// No project and no repository.
    pub fn empty_folder() -> Self {
        let project = Self {
            sandbox: TempDir::with_prefix("rowcall-test-").unwrap(),
            database: None,
            engine: Engine::Native,
        };
        for folder in [project.root(), project.outside("home")] {
            fs::create_dir(folder).unwrap();
        }
        project
    }

    /// Makes every later `check`, `test` and `freshness` take this engine. Natively there is no dbt to fall back on.
    #[must_use]
    pub fn through(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    pub fn root(&self) -> PathBuf {
        self.outside("shop")
    }

    /// A path beside the repository, which goes when the project does.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.sandbox.path().join(name)
    }

    pub fn db(&self) -> &Database {
        self.database.as_ref().expect("a project with a database")
    }

    /// Writes profiles.yml again. `settings`, such as `user: reader, sslmode: require`, override both targets'.
    pub fn write_profile(&self, settings: &str) -> &Self {
        let target = |schema: &str| {
            let mut target = serde_json::json!({
                "type": "postgres", "host": "127.0.0.1", "port": self.db().server.port, "user": "postgres",
                "password": PASSWORD, "dbname": self.db().name, "schema": schema, "threads": 4,
            });
            let overrides: serde_json::Map<_, _> =
                serde_saphyr::from_str(&format!("{{{settings}}}")).unwrap();
            target.as_object_mut().unwrap().extend(overrides);
            target
        };
        let (ci, prod) = (target("ci"), target("analytics"));
        self.write(&[(
            "profiles.yml",
            &format!("shop:\n  target: ci\n  outputs:\n    ci: {ci}\n    prod: {prod}\n"),
        )])
    }

    /// Writes files without committing them.
    pub fn write(&self, files: Files) -> &Self {
        for (name, text) in files {
            self.write_bytes(name, text.as_bytes());
        }
        self
    }

    pub fn write_bytes(&self, name: &str, bytes: &[u8]) -> &Self {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.root().join(name)).unwrap()
    }

    pub fn remove(&self, name: &str) -> &Self {
        fs::remove_file(self.root().join(name)).unwrap();
        self
    }

    /// Writes files and commits everything.
    pub fn commit(&self, files: Files) -> &Self {
        self.write(files).git("add --all");
        self.git("commit --quiet --allow-empty --message Change");
        self
    }

    /// Commits files on a new branch, `pr`.
    pub fn pull_request(&self, files: Files) -> &Self {
        self.git("checkout --quiet -b pr");
        self.commit(files)
    }

    /// Runs git with these space-separated arguments, and gives its trimmed output.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        let identity = [
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "maintenance.auto=false",
        ];
        succeed(
            self.command("git")
                .args(identity)
                .args(arguments.split_whitespace()),
        )
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> &Self {
        self.db().sql(sql);
        self
    }

    /// Builds the work tree as production: in `analytics`, and `analytics_<name>` for a custom schema.
    /// rowcall builds it, since dbt takes seconds to start.
    #[track_caller]
    pub fn build_production(&self) -> &Self {
        let before = self.db().scratch_schemas();
        self.call("check --all --target prod --keep-schema")
            .run()
            .built_everything();
        fs::remove_dir_all(self.root().join("target")).unwrap();
        let kept: Vec<_> = self
            .db()
            .scratch_schemas()
            .into_iter()
            .filter(|name| !before.contains(name))
            .collect();
        for schema in &kept {
            let name = schema.replacen(&kept[0], "analytics", 1);
            self.sql(&format!(
                "comment on schema {schema} is null; alter schema {schema} rename to {name};
                 update pg_proc set prosrc = replace(prosrc, '{schema}.', '{name}.')
                 where starts_with(proname, 'rowcall_view_')"
            ));
        }
        self.sql(AS_DBT_BUILDS)
    }

    /// Any program, in the repository, with nothing of the caller's environment but PATH.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root()).env_clear();
        command
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.outside("home"));
        command.env(
            "XDG_CACHE_HOME",
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"),
        );
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("DO_NOT_TRACK", "1")]);
        command
    }

    /// A call of rowcall with these space-separated arguments, to be refined and then run or spawned.
    pub fn rowcall(&self, arguments: &str) -> Call {
        let command = arguments.split_whitespace().next();
        if self.engine == Engine::Native || !matches!(command, Some("check" | "test" | "freshness"))
        {
            return self.call(arguments);
        }
        self.engine.apply(self, self.call(arguments))
    }

    fn call(&self, arguments: &str) -> Call {
        Call::new(self.command(env!("CARGO_BIN_EXE_rowcall")), arguments)
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.rowcall(arguments).run()
    }

    /// `rowcall check --base main`
    pub fn check(&self) -> Run {
        self.run("check --base main")
    }
}
