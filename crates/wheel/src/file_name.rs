use rocwheel_model::layout::Os;

/// What the name of a wheel or an sdist says.
#[derive(Debug, PartialEq)]
pub struct FileName<'a> {
    pub distribution: &'a str,
    pub version: &'a str,
    /// Sorted. An sdist has none.
    pub platform_tags: Vec<&'a str>,
}

impl<'a> FileName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let wheel = name.strip_suffix(".whl");
        let fields: Vec<_> = wheel.or(name.strip_suffix(".tar.gz"))?.split('-').collect();
        let mut platform_tags = match fields[..] {
            [_, _] if wheel.is_none() => Vec::new(),
            [_, _, _, _, tags] | [_, _, _, _, _, tags] if wheel.is_some() => {
                tags.split('.').collect()
            }
            _ => return None,
        };
        platform_tags.sort_unstable();
        Some(Self {
            distribution: fields[0],
            version: fields[1],
            platform_tags,
        })
    }

    pub fn os(&self) -> Option<Os> {
        Os::of_tag(self.platform_tags.first()?)
    }
}
