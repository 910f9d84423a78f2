//! Exports: directives in, each format's tables out.
