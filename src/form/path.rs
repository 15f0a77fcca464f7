//! Paths into arguments: `a.b[0].c`, and `["a.b"]` for a key that would be misread.

use std::fmt;

use crate::json::{self, Json};
use crate::limits;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Step>);

impl Path {
    /// Where `value` stands in its document.
    pub fn of(value: Json) -> Path {
        let values = std::iter::successors(Some(value), |value| value.parent()).filter(|value| value.id() != 0);
        let mut steps: Vec<_> = values
            .map(|value| value.key().map_or(Step::Index(value.position()), |key| Step::Key(key.into())))
            .collect();
        steps.reverse();
        Path(steps)
    }

    pub fn find<'a>(&self, root: Json<'a>) -> Option<Json<'a>> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(position) => value.items().nth(*position),
        })
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn child(&self, step: Step) -> Path {
        Path(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn key(&self, key: &str) -> Path {
        self.child(Step::Key(key.into()))
    }

    pub fn split_last(&self) -> Option<(Path, &Step)> {
        self.0.split_last().map(|(last, parent)| (Path(parent.to_vec()), last))
    }

    /// Whether this is `other` or lies inside it.
    pub fn is_within(&self, other: &Path) -> bool {
        self.0.starts_with(&other.0)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for (at, step) in self.0.iter().enumerate() {
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Key(key) if key.is_empty() || key.starts_with('-') || key.contains(['.', '[', ']', '=']) => {
                    write!(out, "[{}]", json::quote(key))?;
                }
                Step::Key(key) => write!(out, "{}{key}", if at == 0 { "" } else { "." })?,
            }
        }
        Ok(())
    }
}

/// Splits `PATH=TEXT`. The error says what is wrong without repeating the text, which may be a credential.
pub fn split_pair(pair: &str) -> Result<(Path, &str), String> {
    let (mut path, mut rest) = (Path::default(), pair);
    loop {
        let step = if let Some(inside) = rest.strip_prefix('[') {
            let (step, after) = bracketed(inside)?;
            rest = after;
            step
        } else if let Some(text) = rest.strip_prefix('=').filter(|_| !path.is_root()) {
            return Ok((path, text));
        } else {
            let key = if path.is_root() { Some(rest) } else { rest.strip_prefix('.') };
            let key = key.ok_or_else(|| format!("expected . or [ or = after {path}"))?;
            let end = key.find(['.', '[', '=']).ok_or("it has no =")?;
            rest = &key[end..];
            Step::Key(Some(key[..end].to_owned()).filter(|key| !key.is_empty()).ok_or("a name in it is empty")?)
        };
        if path.is_root() && matches!(step, Step::Index(_)) {
            return Err("it must start with a field's name".into());
        }
        path.0.push(step);
        if path.0.len() > limits::NESTING {
            return Err(format!("it is over {} levels deep", limits::NESTING));
        }
    }
}

fn bracketed(inside: &str) -> Result<(Step, &str), String> {
    const EXPECTED: &str = "[…] must hold a position or a key in double quotes";
    if inside.starts_with('"') {
        let mut strings = serde_json::Deserializer::from_str(inside).into_iter::<String>();
        let key = strings.next().and_then(Result::ok).ok_or(EXPECTED)?;
        return Ok((Step::Key(key), inside[strings.byte_offset()..].strip_prefix(']').ok_or(EXPECTED)?));
    }
    let (digits, rest) = inside.split_once(']').ok_or(EXPECTED)?;
    match digits.parse() {
        Ok(index) if index <= limits::PATH_INDEX => Ok((Step::Index(index), rest)),
        Ok(_) => Err(format!("a position may be {} at most; give a longer list as JSON", limits::PATH_INDEX)),
        Err(_) => Err(EXPECTED.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_print_as_they_are_typed() {
        for path in ["a", "a.b[0].c", r#"["a.b"]["x=\"y\""][2]"#, r#"a[""].b c"#] {
            let pair = format!("{path}=1=[2]");
            assert_eq!(split_pair(&pair).map(|(path, text)| (path.to_string(), text)), Ok((path.into(), "1=[2]")));
        }
    }

    #[test]
    fn malformed_pairs_are_refused() {
        for pair in
            ["", "a", "=1", "a..b=1", "a[=1", "a[x]=1", "a[0]b=1", "a[0]", "[0]=1", "a[99999999]=1", r#"["a]=1"#]
        {
            assert!(split_pair(pair).is_err(), "{pair}");
        }
    }
}
