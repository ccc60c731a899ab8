// Expected, got and error over bound, side by side in one table, so that a request's boundary is
// one line through all three.

const MOST_COLUMNS_WITH_VALUES = 4;
const PANEL_WIDTH_PX = 320;

const STATE_WORDS = {
  conforms: 'conforms',
  wrong: 'wrong',
  unwritten: 'unwritten: owed, but left as it was',
  stray: 'stray: written, but not owed',
  untouched: 'not owed, and unchanged',
  unspecified: 'unspecified: any value conforms',
};

function cellAt(map, index) {
  const {state, expected, got, error_over_bound} = map.cells;
  return {
    state: state[index],
    expected: real(expected[index]),
    got: real(got[index]),
    error: real(error_over_bound[index]),
  };
}

// A look is how one panel draws one cell: its classes, its text and its place on a colour scale.
function valueLook(value, largest) {
  if (Number.isNaN(value)) return {classes: 'nan', text: 'NaN'};
  const level = Math.min(1, Math.abs(value) / largest);
  return {classes: value < 0 ? 'scale negative' : 'scale', text: briefly(value), level};
}

function expectedLook(cell, largest) {
  if (cell.state === 'unspecified') return {classes: 'unspecified', text: 'any'};
  if (cell.state === 'stray' || cell.state === 'untouched') {
    return {classes: 'untouched', text: briefly(cell.expected)};
  }
  return valueLook(cell.expected, largest);
}

function gotLook(cell, largest) {
  const look = valueLook(cell.got, largest);
  if (cell.state === 'conforms') return look;
  if (cell.state === 'wrong') return {...look, classes: `${look.classes} ringed`};
  return {classes: cell.state, text: look.text};
}

function errorLook(cell) {
  const text = briefly(cell.error);
  switch (cell.state) {
    case 'conforms':
      return {classes: 'scale error', text, level: cell.error};
    case 'wrong':
      return {classes: 'wrong', text: Number.isFinite(cell.error) ? text : 'wrong'};
    case 'unwritten':
    case 'stray':
      return {classes: cell.state, text: cell.state};
    default:
      return {classes: cell.state};
  }
}

const PANELS = [
  {title: 'Expected', look: expectedLook},
  {title: 'Got', look: gotLook},
  {title: 'Error / bound', look: errorLook},
];

// Taken from the values that are owed, so that one huge wrong value cannot flatten the scale.
function largestExpected(cells) {
  const owed = cells.filter(cell => ['conforms', 'wrong', 'unwritten'].includes(cell.state));
  return Math.max(0, ...owed.map(cell => Math.abs(cell.expected)).filter(Number.isFinite)) || 1;
}

function painted(tag, look, ...children) {
  const node = element(tag, {class: `cell ${look.classes}`}, children);
  if (look.level) node.style.setProperty('--level', look.level);
  return node;
}

// Runs of consecutive rows with one owner.
function lanesOf(map) {
  const lanes = [];
  map.rows.forEach(({owner}, row) => {
    if (lanes.at(-1)?.owner !== owner) lanes.push({owner, rows: []});
    lanes.at(-1).rows.push(row);
  });
  return lanes;
}

function columnHeads(map, showsValues) {
  if (!map.column_axis) return element('th', {colspan: map.columns});
  const first = map.first_column;
  if (showsValues) {
    return Array.from({length: map.columns}, (_, column) => element('th', {}, `${first + column}`));
  }
  const ends = [first, first + map.columns - 1].map(column => element('span', {}, `${column}`));
  return element('th', {colspan: map.columns}, element('div', {class: 'ends'}, ends));
}

function tableHead(map, showsValues) {
  const row = (corner, heads) => element(
      'tr', {}, element('th', {colspan: 2, class: 'label'}, corner),
      PANELS.map(panel => [element('th', {class: 'gap'}), heads(panel)]));
  return element(
      'thead', {},
      row('', panel => element('th', {colspan: map.columns, class: 'panel'}, panel.title)),
      row(map.column_axis, () => columnHeads(map, showsValues)));
}

function describeCell(map, index) {
  const cell = cellAt(map, index);
  const row = map.rows[Math.floor(index / map.columns)];
  const column = map.column_axis && `${map.column_axis} ${map.first_column + index % map.columns}`;
  const isCompared = cell.state === 'conforms' || cell.state === 'wrong';
  return [
    element('strong', {}, `${map.argument}[${[row.label, column].filter(Boolean).join(', ')}]`),
    facts([
      ['state', STATE_WORDS[cell.state]],
      ['owner', row.owner],
      ['expected', cell.state !== 'unspecified' && exactly(cell.expected)],
      ['got', exactly(cell.got)],
      ['error / bound', isCompared && briefly(cell.error)],
    ]),
  ];
}

function describeOnHover(table, map) {
  const tooltip = document.getElementById('tooltip');
  table.addEventListener('pointermove', ({target, clientX, clientY}) => {
    const index = target.closest('td')?.dataset.index;
    tooltip.hidden = index === undefined;
    if (tooltip.hidden) return;
    tooltip.replaceChildren(...describeCell(map, Number(index)));
    const place = (pointer, size, room) =>
        `${Math.max(0, pointer + size + 32 < room ? pointer + 16 : pointer - size - 16)}px`;
    tooltip.style.left = place(clientX, tooltip.offsetWidth, innerWidth);
    tooltip.style.top = place(clientY, tooltip.offsetHeight, innerHeight);
  });
  table.addEventListener('pointerleave', () => tooltip.hidden = true);
}

function heatTable(map, cells, largest) {
  const showsValues = map.columns <= MOST_COLUMNS_WITH_VALUES;
  const panelCells = (panel, row) => Array.from({length: map.columns}, (_, column) => {
    const index = row * map.columns + column;
    const look = panel.look(cells[index], largest);
    const node = painted('td', look, showsValues && look.text && element('span', {}, look.text));
    node.dataset.index = index;
    return node;
  });
  const laneBody = ({owner, rows}) => element('tbody', {}, rows.map(row => element(
      'tr', {},
      row === rows[0] && element('th', {rowspan: rows.length, class: 'owner'}, owner),
      element('th', {class: 'label'}, map.rows[row].label),
      PANELS.map(panel => [element('td', {class: 'gap'}), panelCells(panel, row)]))));

  const table = element(
      'table', {class: showsValues ? 'heat with-values' : 'heat'}, tableHead(map, showsValues),
      lanesOf(map).map(laneBody));
  if (!showsValues) {
    const width = Math.floor(PANEL_WIDTH_PX / map.columns);
    table.style.setProperty('--cell-width', `${width}px`);
    table.style.setProperty('--ring', width < 10 ? '1.5px' : '2px');  // Leaves the fill visible.
  }
  describeOnHover(table, map);
  return table;
}

function legend(cells, largest) {
  const key = (words, ...looks) =>
      element('li', {}, looks.map(look => painted('i', look)), element('span', {}, words));
  const stateKey = (state, ...others) => cells.some(cell => cell.state === state) &&
      key(STATE_WORDS[state], ...others, {classes: state});
  const values = [-1, -0.5, 0, 0.5, 1].map(value => valueLook(value, 1));
  const errors = [0, 0.5, 1].map(error => errorLook({state: 'conforms', error}));
  const hasNan = cells.some(cell => Number.isNaN(cell.expected) || Number.isNaN(cell.got));
  return element(
      'ul', {class: 'legend'},
      stateKey('wrong', {classes: 'scale ringed'}),
      ['unwritten', 'stray', 'untouched', 'unspecified'].map(state => stateKey(state)),
      hasNan && key('NaN', {classes: 'nan'}),
      key(`values from ${briefly(-largest)} to ${briefly(largest)}`, ...values),
      key('error from 0 to the bound', ...errors));
}

function heatMap(map) {
  const cells = map.cells.state.map((_, index) => cellAt(map, index));
  const largest = largestExpected(cells);
  const isWindow = map.rows.length < map.total_rows || map.columns < map.total_columns;
  const extent = `${map.rows.length} of ${counted(map.total_rows, 'row')}, ` +
      `${map.columns} of ${counted(map.total_columns, 'column')}`;
  return element(
      'figure', {},
      element('h3', {}, 'Where ', code(map.argument), ' diverges ', isWindow && muted(extent)),
      element('div', {class: 'scrolls'}, heatTable(map, cells, largest)), legend(cells, largest));
}
