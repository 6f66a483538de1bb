//! Fills in the pages in `templates/`. Every value is escaped.

use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, HtmlEscape, Value};
use rocwheel_base::text;
use rocwheel_model::names;
use serde::Serialize;

pub fn render(template: &str, values: &impl Serialize) -> String {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.add_filter("size", text::size);
    environment.add_filter("in_url", names::in_url);
    environment.add_filter("url", url);
    environment
        .render_str(template, Serde(values))
        .expect("the templates are valid")
        + "\n"
}

/// Escapes all but the slashes, so that scripts which search a page for links find them.
fn url(text: &str) -> Value {
    Value::from_safe_string(HtmlEscape(text).to_string().replace("&#x2f;", "/"))
}
