//! Everything that a key can do, and the places in which keys mean something.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Panel {
    Servers,
    Tools,
    Detail,
    Result,
    Activity,
}

impl Panel {
    pub const ALL: [Panel; 5] = [Panel::Servers, Panel::Tools, Panel::Detail, Panel::Result, Panel::Activity];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Rows(isize),
    HalfPages(isize),
    First,
    Last,
}

impl Motion {
    pub fn rows(self, page: u16) -> isize {
        match self {
            Motion::Rows(rows) => rows,
            Motion::HalfPages(halves) => halves * (page as isize / 2).max(1),
            Motion::First => isize::MIN,
            Motion::Last => isize::MAX,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Left,
    Right,
    WordLeft,
    WordRight,
    Start,
    End,
    Backspace,
    Delete,
    EraseWord,
    EraseToStart,
    EraseToEnd,
}

/// What can be done to a form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormAction {
    NextField(isize),
    Newline,
    /// The next or previous choice or branch.
    Step(isize),
    Unset,
    Null,
    Empty,
    Add,
    Remove,
    Shift(isize),
    Rename,
    AsJson,
    /// Edit a string's text, which is JSON in turn.
    TextAsJson,
    /// Take the next of the server's suggestions.
    Suggestion,
    NextType,
    Editor,
    Undo,
    Redo,
    Clear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerAction {
    Add,
    Edit,
    Copy,
    Remove,
    Disconnect,
    Revoke,
    Discard,
    UseVariables,
    KeepInUsersFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Curate {
    Vary,
    Revert,
    Tag,
    Toggle,
    ToggleAll,
    OnlyToolset,
    Toolsets,
    UseToolset(usize),
    NewToolset,
    DeleteToolset,
    Export,
    ExportCatalog,
    ExportRaw,
    ExportMarkdown,
    ExportOverlay,
    Snippet,
    /// To the suggestion at this position; with none, the orphan is deleted.
    Reattach(Option<usize>),
}

/// What can be done with an earlier call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recall {
    ShowHistory,
    Replay,
    Reopen,
    Read,
    Pin,
    Mark,
    Diff,
    Erase,
    CopyMenu,
    CopyAs(crate::export::call::Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Iterate {
    RestartAndRepeat,
    ToggleRepeat,
    DiffResults,
    DiffTools,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Compose,
    Resend,
    OpenRecording,
    Check,
    Narrow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Help,
    Palette,
    Quit,
    Interrupt,
    Suspend,
    Redraw,
    Reveal,
    NextTheme,
    Focus(Panel),
    NextPanel(isize),
    NextTab(isize),
    Zoom,
    Back,
    Open,
    Move(Motion),
    Search,
    NextMatch(isize),
    Fold,
    Unfold,
    ToggleFold,
    FoldAll(bool),
    Sibling(isize),
    Copy,
    CopyPath,
    Save,
    ToggleRaw,
    Group,
    ServerInfo,
    Restart,
    Refresh,
    StartDemo,
    Repeat,
    Send,
    SendAnyway,
    SendAsNew,
    Preview,
    RowMenu,
    Decline,
    Confirm,
    Edit(Edit),
    Form(FormAction),
    Server(ServerAction),
    Curate(Curate),
    Recall(Recall),
    Iterate(Iterate),
    Probe(Probe),
    Session(Session),
    Publish(Publish),
    Subscribe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Publish {
    WriteTool,
    EditTool,
    Register,
    /// By its position among the Jarvis hosts.
    RegisterAt(usize),
    Sync(crate::source::Direction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Session {
    LogIn,
    LogOut,
    Levels,
    /// By its position among the levels.
    Level(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    Welcome,
    Servers,
    Tools,
    Suggesting,
    ValueRow,
    ChoiceRow,
    GroupRow,
    AddRow,
    JsonRow,
    Form,
    RowMenu,
    Question,
    Login,
    ServerForm,
    Variation,
    Credential,
    Document,
    Feed,
    Wire,
    Traffic,
    History,
    CopyMenu,
    Picking,
    Confirming,
    Reading,
    Text,
    List,
    Panels,
    Everywhere,
}

impl Context {
    pub fn title(self) -> &'static str {
        match self {
            Context::Welcome => "With no server running",
            Context::Servers => "Servers",
            Context::Tools => "Tools",
            Context::Suggesting => "On a field with suggestions",
            Context::Login => "While logging in",
            Context::ValueRow => "On a text, number or choice",
            Context::ChoiceRow => "On a choice, boolean or union",
            Context::GroupRow => "On an object or list",
            Context::AddRow => "On an add row",
            Context::JsonRow => "In JSON of several lines, or a description",
            Context::Form => "In a form",
            Context::RowMenu => "In a row's menu",
            Context::Question => "In a server's question",
            Context::ServerForm => "Adding or editing a server or a tool",
            Context::Variation => "In a variation",
            Context::Credential => "Saving a credential for a project",
            Context::Document => "In a result, schema or other document",
            Context::Feed => "Wire, Log, History and Problems",
            Context::Wire => "Wire",
            Context::Traffic => "Wire and History",
            Context::History => "History",
            Context::CopyMenu => "Copying a call",
            Context::Picking => "In a search, menu or prompt",
            Context::Confirming => "In a confirmation",
            Context::Reading => "In help, a preview or a value",
            Context::Text => "In text",
            Context::List => "In lists and documents",
            Context::Panels => "Panels",
            Context::Everywhere => "Everywhere",
        }
    }
}
