// The table of kernel by check.

const VERDICT_WORDS = {passed: '✓ passed', failed: '✕ failed', not_run: 'not run'};

function kernelName({kernel, op, defect}) {
  return [code(kernel), op !== kernel && muted(` (${op})`), defect && muted(` [${defect}]`)];
}

// Rounded down, so that 100% means every element.
function share(part, whole) {
  return whole ? `${(Math.floor(1000 * part / whole) / 10).toFixed(1)}%` : '–';
}

function checkCell(check, reasons) {
  if (!check) return element('td', {class: 'muted'}, VERDICT_WORDS.not_run);
  const {verdict, cases, findings, not_run_because} = check;
  if (verdict === 'passed') return element('td', {class: verdict}, `✓ ${grouped(cases)}`);
  if (verdict === 'failed') {
    const link = {href: `#${findingId(findings[0])}`, class: 'badge failed'};
    return element('td', {}, element('a', link, VERDICT_WORDS.failed));
  }
  return element(
      'td', {class: 'muted', title: not_run_because}, VERDICT_WORDS.not_run,
      element('sup', {}, `${reasons.indexOf(not_run_because) + 1}`));
}

function kernelRow(kernel, checkNames, reasons) {
  const anyPassed = kernel.cases > kernel.failing_cases;
  const cell = text => element('td', {}, text);
  return element(
      'tr', {}, element('th', {scope: 'row'}, kernelName(kernel)),
      cell(element('span', {class: `badge ${kernel.verdict}`}, VERDICT_WORDS[kernel.verdict])),
      cell(grouped(kernel.cases)), cell(share(kernel.judged_elements, kernel.owed_elements)),
      cell(anyPassed ? real(kernel.worst_error_over_bound).toFixed(3) : '–'),
      checkNames.map(name => checkCell(kernel.checks.find(({check}) => check === name), reasons)));
}

function refusalList(kernels) {
  const items = kernels.flatMap(kernel => Object.entries(kernel.refusals).map(([cause, count]) =>
      element('li', {}, kernelName(kernel), ` refused ${counted(count, 'valid case')}: ${cause}`)));
  return items.length > 0 && [element('h3', {}, 'Refusals'), element('ul', {}, items)];
}

function overview(kernels) {
  const checks = kernels.flatMap(kernel => kernel.checks);
  const checkNames = [...new Set(checks.map(({check}) => check))];
  const notRun = checks.filter(({verdict}) => verdict === 'not_run');
  const reasons = [...new Set(notRun.map(check => check.not_run_because))];
  const heads = ['Kernel', 'Verdict', 'Cases', 'Judged', 'Error / bound', ...checkNames.map(code)];
  const table = element(
      'table', {class: 'overview'},
      element('tr', {}, heads.map(head => element('th', {scope: 'col'}, head))),
      kernels.map(kernel => kernelRow(kernel, checkNames, reasons)));
  return element(
      'section', {id: 'kernels'}, element('h2', {}, 'Kernels and checks'),
      element('p', {class: 'muted'},
          'A tick gives the cases of that check. Judged is the share of owed elements for which ' +
          'the contract specifies a result. Error / bound is the worst among passing cases.'),
      element('div', {class: 'scrolls'}, table),
      reasons.length > 0 && [
        element('h3', {}, 'Why checks did not run'),
        element('ol', {}, reasons.map(reason => element('li', {}, reason))),
      ],
      refusalList(kernels));
}
