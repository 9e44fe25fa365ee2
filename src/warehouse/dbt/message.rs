//! dbt's error messages.

/// An error's message without dbt's frame: the headings that name the node, the quoted SQL and the compiled file.
pub fn without_frame(message: &str) -> String {
    let lines: Vec<&str> = message
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !is_frame(line))
        .collect();
    if lines.is_empty() {
        message.to_owned()
    } else {
        lines.join("\n")
    }
}

fn is_frame(line: &str) -> bool {
    const HEADINGS: [&str; 3] = ["Database Error", "Runtime Error", "Compilation Error"];
    const STARTS: [&str; 6] = [
        "compiled code at",
        "compiled Code at",
        "LINE ",
        "^",
        "> in macro",
        "> called by",
    ];
    HEADINGS.contains(&line)
        || line.contains(" Error in ") && line.ends_with(')')
        || STARTS.iter().any(|start| line.starts_with(start))
}
