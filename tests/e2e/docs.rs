//! The manual says what the program does.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap::CommandFactory;

fn read(page: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).unwrap()
}

#[test]
fn the_tables_hold_every_command_and_option() {
    let (page, cli) = (read("docs/commands.md"), rowcall::cli::Cli::command());
    let mut actual: BTreeMap<String, (Vec<&str>, String)> = BTreeMap::new();
    for command in cli.get_subcommands() {
        assert!(
            page.contains(&format!("\n| `rowcall {}", command.get_name())),
            "{}",
            command.get_name()
        );
        for (option, long) in command
            .get_arguments()
            .filter_map(|option| Some((option, option.get_long()?)))
        {
            let (commands, variable) = actual.entry(format!("--{long}")).or_default();
            commands.push(command.get_name());
            variable.extend(
                option
                    .get_env()
                    .filter(|_| variable.is_empty())
                    .map(|name| name.to_str().unwrap()),
            );
        }
    }
    let rows = page
        .lines()
        .skip_while(|line| *line != "## Options")
        .filter(|line| line.starts_with("| `--"));
    let documented = rows.map(|row| {
        let cells: Vec<&str> = row
            .split('|')
            .map(|cell| cell.trim().trim_matches('`'))
            .collect();
        (
            cells[1].to_owned(),
            (cells[2].split(", ").collect(), cells[3].to_owned()),
        )
    });
    assert_eq!(documented.collect::<BTreeMap<_, _>>(), actual);
}

#[test]
fn links_lead_to_files_and_headings() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = [root.to_owned(), root.join("docs")]
        .into_iter()
        .flat_map(|folder| folder.read_dir().unwrap());
    for page in pages
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
    {
        for event in pulldown_cmark::Parser::new(&fs::read_to_string(&page).unwrap()) {
            let pulldown_cmark::Event::Start(pulldown_cmark::Tag::Link { dest_url: link, .. }) =
                event
            else {
                continue;
            };
            if link.starts_with("https://") {
                continue;
            }
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.parent().unwrap().join(file)
            };
            let text = String::from_utf8_lossy(
                &fs::read(&target).unwrap_or_else(|_| panic!("{page:?}: {link}")),
            )
            .into_owned();
            let mut headings = text
                .lines()
                .filter(|line| line.starts_with('#'))
                .map(|line| line.trim_start_matches(['#', ' ']));
            let found = anchor.is_empty()
                || headings.any(|heading| heading.to_lowercase().replace(' ', "-") == anchor);
            assert!(found, "{page:?}: {link}");
        }
    }
}
