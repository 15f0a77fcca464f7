//! The one table that feeds dispatch, the key bar, help, the palette and the key reference.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::action::{
    Action, Context, Curate, Edit, FormAction, Iterate, Motion, Panel, Probe, Publish, Recall, ServerAction, Session,
};
use crate::export::call::Format;
use crate::source::Direction;

/// A place, an action, its name, its keys, its word in the key bar if any, and what it does.
type Entry = (Context, Action, &'static str, &'static str, &'static str, &'static str);

#[rustfmt::skip]
const TABLE: &[Entry] = {
    use Action as A;
    use Context::*;
    use Curate as C;
    use FormAction as F;
    use Iterate as I;
    use Probe as P;
    use Recall as R;
    use ServerAction as S;
    &[
        (Welcome, A::StartDemo, "start_demo", "enter d", "start the demo", "Start the demo servers"),
        (Welcome, A::Server(S::Add), "add_first_server", "a", "add a server", "Add a server"),

        (Servers, A::Open, "open_server", "enter", "open", "Go to the server's tools, or approve and connect it"),
        (Servers, A::Server(S::Add), "add_server", "a", "add", "Add a server"),
        (Servers, A::Server(S::Edit), "edit_server", "e", "edit", "Edit this server"),
        (Servers, A::Server(S::Copy), "copy_server", "c", "copy", "Copy this server into one of our files"),
        (Servers, A::Server(S::Remove), "remove_server", "d", "remove", "Remove this server from its file"),
        (Servers, A::Server(S::Disconnect), "disconnect", "x", "disconnect", "Disconnect this server"),
        (Servers, A::Server(S::Revoke), "revoke", "X", "", "Take this server's approval back"),
        (Servers, A::Session(Session::LogOut), "log_out", "O", "", "Log out of this server"),
        (Servers, A::Curate(C::Export), "export_server", "E", "", "Export this server's tools"),
        (Servers, A::Probe(P::Check), "check_server", "L", "", "Check this server's tools"),
        (Servers, A::Restart, "restart_server", "R", "restart", "Restart or reconnect this server"),

        (Tools, A::Open, "open_tool", "enter", "fill in", "Open the tool's form, or fold a group"),
        (Tools, A::Search, "search_tools", "/", "search", "Search the tools of all servers"),
        (Tools, A::NextTab(1), "show_schema", "]", "schema", "Next of form, schema and variation"),
        (Tools, A::Curate(C::Vary), "vary", "v", "vary", "Edit the tool's variation"),
        (Tools, A::Curate(C::Toggle), "toggle_in_toolset", "space", "toolset", "Add the tool or group to the toolset, or drop it"),
        (Tools, A::Curate(C::ToggleAll), "toggle_all_in_toolset", "A", "", "Add all tools in the list to the toolset, or drop them"),
        (Tools, A::Curate(C::Toolsets), "toolsets", "T", "", "Choose, make or delete a toolset"),
        (Tools, A::Curate(C::OnlyToolset), "only_toolset", "O", "", "List only the toolset's tools, or all again"),
        (Tools, A::Curate(C::Tag), "tag", "#", "", "Tag the tool, the group or all that a search has found"),
        (Tools, A::Curate(C::Export), "export", "E", "", "Export the tools in the list"),
        (Tools, A::Curate(C::Snippet), "serve_snippet", "S", "", "Show how to serve the toolset to an agent"),
        (Tools, A::Probe(P::Check), "check", "L", "", "Check the definitions of the tools in the list"),
        (Tools, A::Group, "group", "o", "group", "Group by server, by namespace, or not at all"),
        (Tools, A::Fold, "fold_group", "left h", "", "Fold the group"),
        (Tools, A::Unfold, "unfold_group", "right l", "", "Unfold the group"),
        (Tools, A::FoldAll(true), "fold_groups", "c", "", "Fold all groups"),
        (Tools, A::FoldAll(false), "unfold_groups", "e", "", "Unfold all groups"),
        (Tools, A::Copy, "copy_name", "y", "", "Copy the tool's name"),

        (Suggesting, A::Form(F::Suggestion), "suggestion", "ctrl-n", "suggestion", "Take the server's next suggestion"),
        (ValueRow, A::Send, "send_from_value", "enter", "send", "Send the form"),
        (ChoiceRow, A::Form(F::Step(1)), "next_choice", "right space", "choose", "Next choice or branch; typing filters a choice"),
        (ChoiceRow, A::Form(F::Step(-1)), "previous_choice", "left", "", "Previous choice or branch"),
        (GroupRow, A::ToggleFold, "toggle_row", "enter space", "open", "Fold or unfold; tick or untick an option"),
        (GroupRow, A::Fold, "fold_row", "left", "", "Fold, or go to the parent"),
        (GroupRow, A::Unfold, "unfold_row", "right", "", "Unfold"),
        (AddRow, A::Form(F::Add), "add_from_row", "enter space", "add", "Add an item or a key"),
        (JsonRow, A::Form(F::Newline), "json_newline", "enter", "", "Start a new line"),

        (Question, A::Decline, "decline", "ctrl-x", "decline", "Decline to answer"),
        (Question, A::Back, "dismiss", "esc", "dismiss", "Dismiss the question"),

        (Login, A::Copy, "copy_login", "ctrl-y", "copy", "Copy the address to log in at"),
        (ServerForm, A::Server(S::Discard), "discard_server", "ctrl-x", "discard", "Close without keeping what was typed"),
        (Variation, A::Curate(C::Revert), "revert_variation", "ctrl-x", "revert", "Drop the unsaved changes"),
        (Credential, A::Server(S::UseVariables), "use_variables", "v", "", "Write variables in place of the credentials"),
        (Credential, A::Server(S::KeepInUsersFile), "keep_in_users_file", "u", "", "Save the server in your own file"),

        (Form, A::RowMenu, "row_menu", "ctrl-o", "more", "This row's menu: unset, null, add, remove, move, …"),
        (Form, A::Send, "send", "ctrl-s", "send", "Send the form, from any row"),
        (Form, A::Form(F::NextField(1)), "next_field", "tab", "next", "Next field"),
        (Form, A::Form(F::NextField(-1)), "previous_field", "shift-tab", "", "Previous field"),
        (Form, A::Move(Motion::Rows(1)), "form_down", "down", "", "Next line or row"),
        (Form, A::Move(Motion::Rows(-1)), "form_up", "up", "", "Previous line or row"),
        (Form, A::Move(Motion::HalfPages(2)), "form_page_down", "pagedown", "", "A page down"),
        (Form, A::Move(Motion::HalfPages(-2)), "form_page_up", "pageup", "", "A page up"),
        (Form, A::ToggleRaw, "form_json", "ctrl-r", "JSON", "Switch between the form and raw JSON"),
        (Form, A::Preview, "preview", "ctrl-p", "preview", "Preview the request"),
        (Form, A::Form(F::Newline), "newline", "alt-enter ctrl-j", "", "Start a new line in the text"),
        (Form, A::Form(F::Editor), "editor", "ctrl-g f4", "", "Edit in $VISUAL or $EDITOR"),
        (Form, A::Form(F::Add), "add", "ctrl-n", "", "Add to the nearest list or map"),
        (Form, A::Form(F::Unset), "unset", "delete backspace", "", "Unset the field; in text, once it is empty"),
        (Form, A::Form(F::Shift(-1)), "move_up", "alt-up", "", "Move the list item up"),
        (Form, A::Form(F::Shift(1)), "move_down", "alt-down", "", "Move the list item down"),
        (Form, A::Form(F::Undo), "undo", "ctrl-_ alt-z", "", "Undo"),
        (Form, A::Form(F::Redo), "redo", "ctrl-y alt-y", "", "Redo"),

        (RowMenu, A::Form(F::Unset), "menu_unset", "u", "", "Unset: leave the field out"),
        (RowMenu, A::Form(F::Null), "menu_null", "n", "", "Set to null"),
        (RowMenu, A::Form(F::Empty), "menu_empty", "m", "", "Set to empty: \"\", [] or {}"),
        (RowMenu, A::Form(F::Add), "menu_add", "a", "", "Add an item or a key"),
        (RowMenu, A::Form(F::Remove), "menu_remove", "d", "", "Remove this item or key"),
        (RowMenu, A::Form(F::Shift(-1)), "menu_move_up", "k", "", "Move this item up"),
        (RowMenu, A::Form(F::Shift(1)), "menu_move_down", "j", "", "Move this item down"),
        (RowMenu, A::Form(F::Rename), "menu_rename", "r", "", "Rename this key"),
        (RowMenu, A::Form(F::NextType), "menu_type", "t", "", "Read the text as the next allowed type"),
        (RowMenu, A::Form(F::AsJson), "menu_json", "o", "", "Edit this part as JSON, or as fields again"),
        (RowMenu, A::Form(F::TextAsJson), "menu_text_json", "J", "", "Edit the JSON inside this text"),
        (RowMenu, A::Form(F::Editor), "menu_editor", "e", "", "Edit in $VISUAL or $EDITOR"),
        (RowMenu, A::Form(F::Undo), "menu_undo", "z", "", "Undo"),
        (RowMenu, A::Form(F::Clear), "menu_clear", "c", "", "Clear the whole form"),
        (RowMenu, A::Copy, "menu_copy", "y", "", "Copy the arguments as JSON"),
        (RowMenu, A::Recall(R::CopyMenu), "menu_copy_as", "C", "", "Copy the call as a command, curl or JSON"),
        (RowMenu, A::Preview, "menu_preview", "p", "", "Preview the request"),
        (RowMenu, A::SendAsNew, "run_as_new", "N", "", "Run as new: do not resume an unfinished job"),
        (RowMenu, A::SendAnyway, "send_anyway", "s", "", "Send anyway, unchecked"),

        (History, A::Recall(R::Reopen), "reopen", "enter f", "edit", "Reopen the call in its form"),
        (History, A::Recall(R::Replay), "replay", "r", "replay", "Send the call again"),
        (History, A::Recall(R::Diff), "diff_calls", "d", "diff", "Compare its result with the marked call's, or the tool's call before"),
        (History, A::Recall(R::Mark), "mark", "space", "", "Mark the call for a diff, or unmark it"),
        (History, A::Recall(R::Pin), "pin", "p", "pin", "Pin the call under a name, or unpin it"),
        (History, A::Recall(R::Read), "read_call", "right l", "read", "Read the call's arguments, result and traffic"),
        (History, A::Recall(R::CopyMenu), "copy_call", "y", "copy", "Copy the call as a command, curl or JSON"),
        (History, A::Recall(R::Erase), "erase_call", "x delete", "", "Erase the call"),
        (Feed, A::Open, "open_entry", "enter", "read", "Read the entry, or mend the problem"),
        (Feed, A::Search, "filter", "/", "filter", "Filter the entries"),
        (Feed, A::NextTab(1), "next_feed", "]", "next tab", "Next of Wire, Log, History and Problems"),
        (Feed, A::Copy, "copy_entry", "y", "copy", "Copy the entry"),
        (Feed, A::Save, "save_feed", "s", "", "Save all entries to a file"),
        (Wire, A::Probe(P::Resend), "resend", "e", "edit", "Edit the message, and send it again"),
        (Wire, A::Recall(R::Reopen), "open_in_form", "f", "form", "Reopen the call in its form"),
        (Wire, A::Probe(P::OpenRecording), "open_recording", "o", "", "Open a recording of --wire or a tap"),
        (Traffic, A::ToggleRaw, "pretty_wire", "t ctrl-r", "pretty/exact", "Switch between exact bytes and a pretty view"),

        (Document, A::Open, "open_value", "enter", "open", "Fold or unfold; read a string in full"),
        (Document, A::Search, "find", "/", "find", "Find text"),
        (Document, A::NextMatch(1), "next_match", "n", "", "Next match"),
        (Document, A::NextMatch(-1), "previous_match", "N", "", "Previous match"),
        (Document, A::Fold, "fold", "left h", "", "Fold, or go to the parent"),
        (Document, A::Unfold, "unfold", "right l", "", "Unfold"),
        (Document, A::ToggleFold, "toggle_fold", "space", "", "Fold or unfold"),
        (Document, A::FoldAll(true), "fold_siblings", "c", "", "Fold this value and its siblings"),
        (Document, A::FoldAll(false), "unfold_siblings", "e", "", "Unfold this value and its siblings"),
        (Document, A::Sibling(1), "next_sibling", "J", "", "Next sibling"),
        (Document, A::Sibling(-1), "previous_sibling", "K", "", "Previous sibling"),
        (Document, A::Copy, "copy", "y", "copy", "Copy the value or block"),
        (Document, A::CopyPath, "copy_path", "Y", "", "Copy the value's path"),
        (Document, A::Save, "save", "s", "save", "Save the block to a file"),

        (CopyMenu, A::Recall(R::CopyAs(Format::Command)), "copy_as_command", "m", "", "As an mcp-loupe command"),
        (CopyMenu, A::Recall(R::CopyAs(Format::Curl)), "copy_as_curl", "c", "", "As curl"),
        (CopyMenu, A::Recall(R::CopyAs(Format::Json)), "copy_as_json", "j", "", "As JSON"),
        (Picking, A::Open, "accept", "enter", "accept", "Accept"),
        (Picking, A::Move(Motion::Rows(1)), "pick_next", "down ctrl-n tab", "", "Next match"),
        (Picking, A::Move(Motion::Rows(-1)), "pick_previous", "up ctrl-p shift-tab", "", "Previous match"),
        (Confirming, A::Confirm, "yes", "y Y", "yes", "Go ahead"),
        (Confirming, A::Back, "no", "n N", "no", "Do not"),
        (Reading, A::Back, "close", "esc q", "close", "Close"),

        (Text, A::Edit(Edit::Left), "cursor_left", "left ctrl-b", "", "A character left"),
        (Text, A::Edit(Edit::Right), "cursor_right", "right ctrl-f", "", "A character right"),
        (Text, A::Edit(Edit::WordLeft), "word_left", "ctrl-left alt-left alt-b", "", "A word left"),
        (Text, A::Edit(Edit::WordRight), "word_right", "ctrl-right alt-right alt-f", "", "A word right"),
        (Text, A::Edit(Edit::Start), "line_start", "home ctrl-a", "", "Start of the line"),
        (Text, A::Edit(Edit::End), "line_end", "end ctrl-e", "", "End of the line"),
        (Text, A::Edit(Edit::Backspace), "erase_back", "backspace ctrl-h", "", "Erase the character before"),
        (Text, A::Edit(Edit::Delete), "erase", "delete ctrl-d", "", "Erase the character after"),
        (Text, A::Edit(Edit::EraseWord), "erase_word", "ctrl-w alt-backspace", "", "Erase the word before"),
        (Text, A::Edit(Edit::EraseToStart), "erase_to_start", "ctrl-u", "", "Erase to the start of the line"),
        (Text, A::Edit(Edit::EraseToEnd), "erase_to_end", "ctrl-k", "", "Erase to the end of the line"),

        (List, A::Move(Motion::Rows(1)), "down", "down j", "", "Down"),
        (List, A::Move(Motion::Rows(-1)), "up", "up k", "", "Up"),
        (List, A::Move(Motion::HalfPages(1)), "half_page_down", "ctrl-d", "", "Half a page down"),
        (List, A::Move(Motion::HalfPages(-1)), "half_page_up", "ctrl-u", "", "Half a page up"),
        (List, A::Move(Motion::HalfPages(2)), "page_down", "pagedown", "", "A page down"),
        (List, A::Move(Motion::HalfPages(-2)), "page_up", "pageup", "", "A page up"),
        (List, A::Move(Motion::First), "first", "home g", "", "To the start"),
        (List, A::Move(Motion::Last), "last", "end G", "", "To the end; in a feed, follow new entries"),

        (Panels, A::Focus(Panel::Servers), "servers", "1 alt-1", "", "Go to Servers"),
        (Panels, A::Focus(Panel::Tools), "tools", "2 alt-2", "", "Go to Tools"),
        (Panels, A::Focus(Panel::Detail), "detail", "3 alt-3", "", "Go to the form or schema"),
        (Panels, A::Focus(Panel::Result), "result", "4 alt-4", "", "Go to Result"),
        (Panels, A::Focus(Panel::Activity), "activity", "5 alt-5", "", "Go to Wire, Log, History and Problems"),
        (Panels, A::NextPanel(1), "next_panel", "tab", "", "Next panel"),
        (Panels, A::NextPanel(-1), "previous_panel", "shift-tab", "", "Previous panel"),
        (Panels, A::NextTab(1), "next_tab", "] ctrl-t", "", "Next tab"),
        (Panels, A::NextTab(-1), "previous_tab", "[", "", "Previous tab"),
        (Panels, A::Zoom, "zoom", "+ f2", "", "Zoom the panel, or stop"),
        (Panels, A::ToggleRaw, "raw", "t ctrl-r", "raw JSON", "Switch a schema or result to raw JSON and back"),
        (Panels, A::Search, "search", "/", "", "Search the tools"),
        (Panels, A::ServerInfo, "server_info", "i", "server", "Show the server's info, capabilities and instructions"),
        (Panels, A::Repeat, "repeat", "r alt-r", "again", "Send the call in view again"),
        (Panels, A::Restart, "restart", "R alt-R", "restart", "Restart or reconnect the server"),
        (Panels, A::Iterate(I::RestartAndRepeat), "restart_and_repeat", "f9 !", "", "Restart the server, then send the call in view again"),
        (Panels, A::Iterate(I::DiffResults), "diff", "d alt-d", "diff", "Compare the result with the one before it"),
        (Panels, A::Iterate(I::DiffTools), "tool_changes", "D alt-D", "", "Show how the tools last changed"),
        (Panels, A::Iterate(I::ToggleRepeat), "toggle_repeat", "W", "", "With --watch: repeat the last call after each change, or stop"),
        (Panels, A::Recall(R::ShowHistory), "history", "H alt-h", "", "Go to History"),
        (Panels, A::Recall(R::CopyMenu), "copy_as", "C alt-c", "", "Copy the call as a command, curl or JSON"),
        (Panels, A::Probe(P::Narrow), "narrow", "$ .", "path", "Narrow the result with JSONPath"),
        (Panels, A::Probe(P::Compose), "compose", "m alt-m", "", "Write a raw JSON-RPC message"),
        (Panels, A::Subscribe, "subscribe", "w alt-w", "subscribe", "Subscribe to the resource, or stop"),
        (Panels, A::Session(Session::LogIn), "log_in", "I alt-i", "log in", "Log in to the server"),
        (Panels, A::Session(Session::Levels), "log_level", "V", "", "Choose how much the server logs"),
        (Panels, A::Publish(Publish::WriteTool), "write_tool", "N alt-n", "new tool", "Write a tool for a custom server"),
        (Panels, A::Publish(Publish::EditTool), "edit_tool", "M alt-e", "edit tool", "Edit the hand-written tool"),
        (Panels, A::Publish(Publish::Register), "register", "P", "", "Register the hand-written tool at a Jarvis host"),
        (Panels, A::Publish(Publish::Sync(Direction::Pull)), "pull", "<", "pull", "Pull variations from Gram, after showing the diff"),
        (Panels, A::Publish(Publish::Sync(Direction::Push)), "push", ">", "push", "Push variations to Gram, after showing the diff"),
        (Panels, A::Refresh, "refresh", "f5", "", "List the server's tools again"),
        (Panels, A::Quit, "quit", "q", "quit", "Quit"),

        (Everywhere, A::Interrupt, "interrupt", "ctrl-c", "cancel", "Cancel the call in view; with none, twice to quit"),
        (Everywhere, A::Back, "back", "esc", "back", "Back one level"),
        (Everywhere, A::Help, "help", "? f1", "help", "Help for this place"),
        (Everywhere, A::Palette, "palette", ": f3", "", "Command palette"),
        (Everywhere, A::Reveal, "reveal", "* f6", "", "Reveal or mask credentials"),
        (Everywhere, A::NextTheme, "next_theme", "f7", "", "Next theme"),
        (Everywhere, A::Redraw, "redraw", "ctrl-l", "", "Redraw the screen"),
        (Everywhere, A::Suspend, "suspend", "ctrl-z", "", "Suspend"),
    ]
};

#[derive(Clone, Debug)]
pub struct Binding {
    pub context: Context,
    pub action: Action,
    pub name: &'static str,
    pub keys: Vec<String>,
    pub bar_word: Option<&'static str>,
    pub help: &'static str,
}

pub struct Keymap {
    pub bindings: Vec<Binding>,
}

impl Default for Keymap {
    fn default() -> Keymap {
        let binding = |&(context, action, name, keys, word, help): &Entry| {
            let keys = keys.split(' ').map(String::from).collect();
            Binding { context, action, name, keys, bar_word: Some(word).filter(|word| !word.is_empty()), help }
        };
        Keymap { bindings: TABLE.iter().map(binding).collect() }
    }
}

impl Keymap {
    /// The bindings of `contexts`, the innermost first.
    pub fn within<'a>(&'a self, contexts: &[Context]) -> impl Iterator<Item = &'a Binding> {
        contexts.iter().flat_map(|context| self.bindings.iter().filter(move |binding| binding.context == *context))
    }

    pub fn find(&self, contexts: &[Context], key: &str) -> Option<&Binding> {
        self.within(contexts).find(|binding| binding.keys.iter().any(|bound| bound == key))
    }

    /// The first key of the binding called `name`, for hints.
    pub fn key_of(&self, name: &str) -> &str {
        self.bindings
            .iter()
            .find(|binding| binding.name == name)
            .and_then(|binding| binding.keys.first())
            .map_or("?", String::as_str)
    }

    /// The key reference, as Markdown.
    pub fn reference(&self) -> String {
        let mut page = String::new();
        for place in self.bindings.chunk_by(|a, b| a.context == b.context) {
            page += &format!("\n## {}\n\n| Keys | Does | Name |\n|---|---|---|\n", place[0].context.title());
            for Binding { keys, help, name, .. } in place {
                page += &format!("| `{}` | {help} | `{name}` |\n", keys.join("` `"));
            }
        }
        page
    }
}

/// The character that a key types, if it is no command.
pub fn typed(key: KeyEvent) -> Option<char> {
    let KeyCode::Char(c) = key.code else { return None };
    (!key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT)).then_some(c)
}

/// A key as the table writes it.
pub fn key_name(key: KeyEvent) -> String {
    let control = key.modifiers.contains(KeyModifiers::CONTROL);
    let base = match key.code {
        KeyCode::Char(' ') => "space".into(),
        // Terminals send one byte for Ctrl-_, Ctrl-/ and Ctrl-7.
        KeyCode::Char('7') if control => "_".into(),
        KeyCode::Char(c) => c.into(),
        KeyCode::BackTab => "shift-tab".into(),
        KeyCode::F(number) => format!("f{number}"),
        named => format!("{named:?}").to_lowercase(),
    };
    let alt = key.modifiers.contains(KeyModifiers::ALT);
    format!("{}{}{base}", if control { "ctrl-" } else { "" }, if alt { "alt-" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_is_used_twice_and_no_key_twice_in_one_place() {
        let bindings = Keymap::default().bindings;
        for (at, binding) in bindings.iter().enumerate() {
            for other in &bindings[..at] {
                assert_ne!(binding.name, other.name);
                let clash = binding.context == other.context && binding.keys.iter().any(|key| other.keys.contains(key));
                assert!(!clash, "{} and {}", binding.name, other.name);
            }
        }
    }
}
