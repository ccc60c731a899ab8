// Puts the page together: the verdict in a sentence, the findings, then the overview.

function headline({kernels, findings, undeployed_findings: outside, device, cases}) {
  const withVerdict = wanted => kernels.filter(({verdict}) => verdict === wanted);
  const failed = withVerdict('failed');
  const notRun = withVerdict('not_run');
  const some = part => `${part.length} of ${counted(kernels.length, 'kernel')}`;
  if (findings.length === 1 && failed.length === 1) {
    const [{kernel, check, message}] = findings;
    return `${kernel} fails the ${check} check: ${message}`;
  }
  if (failed.length > 0) {
    const subject = failed.length === 1 ? `${failed[0].kernel} fails` : `${some(failed)} fail`;
    return `${subject} on ${device}, with ${counted(findings.length, 'finding')}.`;
  }
  if (cases === 0) return 'Nothing was judged: no kernel ran a case.';
  if (notRun.length > 0) return `No findings, but ${some(notRun)} did not run.`;
  const subject =
      kernels.length === 1 ? `${kernels[0].kernel} passes` : `All ${kernels.length} kernels pass`;
  const aside = outside.length > 0 ? ', at the deployed sizes' : '';
  return `${subject} on ${device}${aside}, over ${counted(cases, 'case')}.`;
}

function findingIndex(findings) {
  const entry = (finding, index) => element(
      'li', {},
      element('a', {href: `#${findingId(index)}`}, kernelName(finding), ` fails ${finding.check}`),
      `: ${finding.message}`);
  return element('nav', {}, element('ol', {}, findings.map(entry)));
}

function masthead(results) {
  const {command, device, device_name, seed, cases, seconds, findings} = results;
  return element(
      'header', {}, element('p', {class: 'brand'}, `tightlane ${command}`),
      element('h1', {}, headline(results)),
      facts([
        ['device', device_name ? `${device} (${device_name})` : device],
        ['seed', seed],
        ['cases', grouped(cases)],
        ['time', `${real(seconds).toFixed(1)} s`],
      ]),
      findings.length > 1 && findingIndex(findings));
}

function undeployed({findings, undeployed_findings: outside}) {
  if (outside.length === 0) return [];
  return [
    element('h2', {}, 'Outside the deployed sizes'),
    element('p', {class: 'muted'}, 'These findings do not fail the run.'),
    ...outside.map((finding, index) => findingCard(finding, findings.length + index)),
  ];
}

const results = JSON.parse(document.getElementById('results').textContent);
document.title = `Tightlane: ${headline(results)}`;
document.querySelector('main').append(
    masthead(results), ...results.findings.map(findingCard), overview(results.kernels),
    ...undeployed(results));
