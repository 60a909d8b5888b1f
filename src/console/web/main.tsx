import { render } from 'preact';
import 'uplot/dist/uPlot.min.css';
import './styles/base.css';
import './styles/shell.css';
import './styles/controls.css';
import './styles/content.css';
import './styles/pages.css';
import './styles/timeline.css';
import { App } from './shell/app.js';

document.body.replaceChildren();
render(<App />, document.body);
