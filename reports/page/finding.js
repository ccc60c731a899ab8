// One finding: what is wrong, where, on which case, and how to see it again.

function findingId(index) {
  return `finding-${index + 1}`;
}

function argumentTable(step) {
  const row = ({name, type, values}) => element(
      'tr', {}, element('th', {}, name), element('td', {class: 'muted'}, type),
      element('td', {}, values));
  return element('table', {class: 'arguments'}, step.arguments.map(row));
}

function stepHeading(step, index, finding) {
  const fails = finding.steps.length > 1 && index === finding.failing_step;
  return element(
      'h4', {}, `Step ${index}: ${step.action} `,
      fails && element('span', {class: 'badge failed'}, '✕ fails'),
      index > 0 && muted(step.arguments.length ? ' as step 0 except' : ' as step 0'));
}

function shrunkCase(finding) {
  const {steps, original_size, shrunk_size} = finding;
  const shrank = original_size && original_size !== shrunk_size;
  const isOneLaunch = steps.length === 1 && steps[0].action === 'launch';
  return [
    element(
        'h3', {}, shrank ? 'Shrunk case ' : 'Case ',
        muted(shrunk_size, shrank && ` (from ${original_size})`)),
    steps.map(
        (step, index) => [!isOneLaunch && stepHeading(step, index, finding), argumentTable(step)]),
  ];
}

function replay(command) {
  return [element('h3', {}, 'Replay'), element('pre', {class: 'command'}, command)];
}

function standAloneScript(path) {
  return [
    element('h3', {}, 'Script that shows it without Tightlane'),
    element('pre', {class: 'command'}, path),
  ];
}

function findingCard(finding, index) {
  return element(
      'article', {id: findingId(index)},
      element('header', {},
          element('a', {href: `#${findingId(index)}`, class: 'badge failed'}, `✕ ${index + 1}`),
          facts(['kernel', 'op', 'defect', 'check'].map(field => [field, finding[field]]))),
      element('h2', {}, finding.message),
      finding.details.length > 0 && element('pre', {}, finding.details.join('\n')),
      finding.hints.map(hint => element('p', {class: 'hint'}, hint)),
      finding.heat_map && heatMap(finding.heat_map),
      finding.steps.length > 0 && shrunkCase(finding),
      finding.replay_command && replay(finding.replay_command),
      finding.script && standAloneScript(finding.script));
}
