//! The `main` and `test` attributes of tokio-bridge. Use them through that crate.
//!
//! tokio's own attributes build the runtime of whichever crate is named `tokio`, which may be the
//! real one. These forward to them, and name the bridge as the caller's manifest does.

use proc_macro::{Delimiter, Group, TokenStream, TokenTree};
use proc_macro_crate::{FoundCrate, crate_name};

/// Runs an `async fn` on a new runtime, by default one with a loop for each core.
///
/// It takes the options of tokio's attribute: `flavor`, `worker_threads`, `start_paused`, `name`
/// and `crate`.
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    forward("main", options, item)
}

/// Runs an `async fn` as a test on a runtime of its own, by default a current-thread one.
///
/// It takes the same options as [`macro@main`].
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    forward("test", options, item)
}

fn forward(attribute: &str, options: TokenStream, item: TokenStream) -> TokenStream {
    let chosen = chosen_crate(options.clone());
    let bridge = match (crate_name("tokio-bridge"), &chosen) {
        (Ok(FoundCrate::Name(name)), _) => format!("::{name}"),
        (Ok(FoundCrate::Itself), _) => "::tokio_bridge".to_owned(),
        (Err(_), Some(path)) => path.clone(),
        (Err(cause), None) => {
            let message = format!("{cause} Name the bridge with `crate = \"path\"`.");
            return tokens(&format!("::core::compile_error!({message:?});"));
        }
    };

    let mut arguments = match chosen {
        Some(_) => TokenStream::new(),
        None => tokens(&format!("crate = {bridge:?},")),
    };
    arguments.extend(options);
    let mut call = tokens(&format!("{bridge}::__tokio_attributes::{attribute}"));
    call.extend([group(Delimiter::Parenthesis, arguments)]);

    let mut output = tokens("#");
    output.extend([group(Delimiter::Bracket, call)]);
    output.extend(item);
    output
}

/// Finds the path in `crate = "path"`.
fn chosen_crate(options: TokenStream) -> Option<String> {
    let mut words = options.into_iter().map(|token| token.to_string());
    words.find(|word| word == "crate")?;
    Some(words.nth(1)?.trim_matches('"').to_owned())
}

fn tokens(source: &str) -> TokenStream {
    source.parse().expect("the `crate` option is a path")
}

fn group(delimiter: Delimiter, contents: TokenStream) -> TokenTree {
    Group::new(delimiter, contents).into()
}
