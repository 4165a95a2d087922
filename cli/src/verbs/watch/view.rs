//! Draws the board. Everything fits 80 by 24.

use agentwire_protocol::control::{Activity, AgentRow, Board, HistoryEntry, State};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Max, Min};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Row, Table, TableState, Wrap};

use super::Screen;
use crate::verbs::status::summary;

const KEYS: &str = " enter jump  s skip  a again  h hush  p pause  m mute  r mute room  q quit";

pub(super) fn draw(frame: &mut Frame<'_>, screen: &Screen) {
    let [top, body, bottom] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(frame.area());
    let footer = screen.complaint.as_ref().map_or(KEYS.dim(), |it| format!(" {}", plain(it)).red());
    frame.render_widget(footer, bottom);
    let headline = screen.board.as_ref().map(summary).unwrap_or_default();
    frame.render_widget(Line::from(vec![" AgentWire  ".bold(), plain(&headline).into()]), top);
    let board = match &screen.board {
        Ok(board) => board,
        Err(why) => {
            return frame.render_widget(
                Paragraph::new(plain(why)).wrap(Wrap { trim: true }).block(section("Waiting")),
                body,
            );
        }
    };
    let for_agents = (board.agents.len().max(1) as u16 + 1).min(body.height / 2);
    let for_queue = board.queue.len().clamp(1, 4) as u16 + 1;
    let [agents, queue, recent] =
        Layout::vertical([Length(for_agents), Length(for_queue), Fill(1)]).areas(body);

    let age = screen.received.elapsed().as_secs();
    let rows = board.agents.iter().map(|agent| agent_row(agent, board, age));
    let longest = board.agents.iter().map(|agent| Span::raw(&agent.name).width()).max();
    let names = longest.unwrap_or(0).clamp(10, 30) as u16;
    let table = Table::new(rows, [Length(names), Length(9), Length(6), Min(24), Max(21)]);
    let table = table
        .block(section("Agents"))
        .highlight_symbol("> ")
        .row_highlight_style(Style::new().bold());
    let mut state = TableState::new().with_selected(screen.chosen_row(&board.agents));
    frame.render_stateful_widget(table, agents, &mut state);
    draw_lines(frame, queue, "Queue", names, &board.queue);
    draw_lines(frame, recent, "Recent", names, &board.recent);
}

fn agent_row(agent: &AgentRow, board: &Board, age: u64) -> Row<'static> {
    let state = match agent.state {
        Activity::NeedsYou => "needs you".yellow().bold(),
        Activity::Done => "done".green(),
        Activity::Working => "working".cyan(),
        Activity::Idle => "idle".dim(),
    };
    let is_muted = agent.room.as_ref().is_some_and(|room| board.muted_rooms.contains(room));
    let voice = if is_muted {
        "muted".red()
    } else {
        plain(agent.voice.as_deref().unwrap_or_default()).dim()
    };
    let request = plain(agent.request.as_deref().unwrap_or_default());
    Row::new([
        plain(&agent.name).into(),
        state,
        span_of(agent.seconds + age).into(),
        request.into(),
        voice,
    ])
}

fn draw_lines(
    frame: &mut Frame<'_>,
    area: Rect,
    title: &str,
    names: u16,
    entries: &[HistoryEntry],
) {
    let row = |entry: &HistoryEntry| {
        let state = Span::from(entry.state.to_string());
        let state = match entry.state {
            State::Speaking => state.cyan().bold(),
            State::Failed => state.red(),
            _ => state.dim(),
        };
        let text = plain(entry.error.as_ref().unwrap_or(&entry.spoken));
        Row::new([
            format!("  {}", plain(entry.room.as_deref().unwrap_or("-"))).into(),
            state,
            text.into(),
        ])
    };
    frame.render_widget(
        Table::new(entries.iter().map(row), [Length(names + 2), Length(9), Fill(1)])
            .block(section(title)),
        area,
    );
}

fn section(title: &str) -> Block<'static> {
    Block::new().borders(Borders::TOP).border_style(Style::new().dim()).title(format!("─ {title} "))
}

fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn span_of(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", seconds / 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}
