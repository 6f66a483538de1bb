//! `entry_points.txt`, from which installers make console scripts.

/// Inside `.dist-info`.
pub(crate) const PATH: &str = "entry_points.txt";

#[derive(Debug)]
pub struct ConsoleScript {
    pub command: String,
    /// As `module:function`.
    pub entry_point: String,
}

impl ConsoleScript {
    /// PyPI, and uv from 0.14 on, refuse the whole wheel for any other name, such as `amdclang++`.
    pub(crate) fn can_be_named(command: &str) -> bool {
        command.contains(|c| c != '.')
            && (command.chars()).all(|c| c.is_alphanumeric() || "_.-".contains(c))
    }

    /// The name that a command's script takes if it cannot have the command's own.
    pub fn other_name(command: &str) -> Option<String> {
        (!Self::can_be_named(command)).then(|| format!("_{}", command.replace('+', "p")))
    }
}

pub(crate) fn text(scripts: &[ConsoleScript]) -> String {
    let lines =
        (scripts.iter()).map(|script| format!("{} = {}\n", script.command, script.entry_point));
    format!("[console_scripts]\n{}", String::from_iter(lines))
}

/// The names of the console and GUI scripts in anyone's file.
pub(crate) fn commands(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_scripts = false;
    text.lines().map(str::trim).filter_map(move |line| {
        if line.starts_with('[') {
            is_in_scripts = matches!(line, "[console_scripts]" | "[gui_scripts]");
        }
        let (command, _) = line.split_once('=')?;
        (is_in_scripts && !line.starts_with(['#', ';'])).then(|| command.trim_end())
    })
}
